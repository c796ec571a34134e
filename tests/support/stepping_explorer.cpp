#include "support/stepping_explorer.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "support/printers.hpp"
#include "support/stepping_machine.hpp"

namespace sluice::testing {
namespace {

constexpr std::size_t max_threads = 3;
constexpr std::size_t max_calls = 24;
constexpr std::size_t max_steps_of_a_call = 200;

using Id = std::uint32_t;
using CallSet = std::uint32_t;

constexpr CallSet only(std::size_t call) {
  return CallSet{1} << call;
}

/// Equal values get equal numbers.
template <class T>
Id number_in(std::vector<T>& known, const T& value) {
  const auto index = static_cast<Id>(std::find(known.begin(), known.end(), value) - known.begin());
  if (index == known.size()) known.push_back(value);
  return index;
}

/// All that the rest of a run and its verdict depend on. Schedules that meet in one are merged.
struct State {
  Id memory = 0;
  CallSet ended = 0;
  Id running = 0;  // these two stay 0 where preemptions have no bound
  Id preemptions = 0;
  std::array<Id, max_threads> call{};
  std::array<Id, max_threads> node{};
  std::array<std::uint8_t, max_calls> result{};
  std::array<CallSet, max_calls> ended_before{};

  friend bool operator==(const State&, const State&) = default;
};

struct HashBytes {
  static_assert(std::has_unique_object_representations_v<State>);

  std::size_t operator()(const State& state) const { return of(&state, sizeof(state)); }
  std::size_t operator()(const Memory& memory) const {
    return of(memory.data(), memory.size() * sizeof(Bits));
  }
  static std::size_t of(const void* data, std::size_t size) {
    return std::hash<std::string_view>{}({static_cast<const char*>(data), size});
  }
};

/// A call after some answers. Node k is call k before its first step.
struct Node {
  std::vector<Bits> answers;
  SteppingMachine::Position position;
  std::vector<Id> children{};
};

/// What the locked limiter does with the calls in one order.
struct SerialRun {
  std::array<std::uint8_t, max_calls> result{};
  std::array<CallSet, max_calls> ended_before{};
  Id final_state = 0;
};

class Explorer {
 public:
  Explorer(const AnyAlgorithm& algorithm, const Scenario& scenario)
      : scenario_{scenario}, machine_{algorithm}, locked_{make_locked_limiter(algorithm)} {
    for (const Calls& thread : scenario.threads) {
      start_.call.at(thread_ends_.size()) = static_cast<Id>(calls_.size());
      calls_.insert(calls_.end(), thread.begin(), thread.end());
      thread_ends_.push_back(calls_.size());
    }
    if (calls_.size() > max_calls) throw std::length_error{"the scenario has too many calls"};
    start_.node = start_.call;
    for (const Call& call : calls_)
      nodes_.push_back({{}, machine_.replay(call, {})});

    for (std::size_t count = 0; count < scenario.resets; ++count)
      (void)machine_.run(Call{});
    for (const Call& call : scenario.before)
      (void)machine_.run(call);
    start_.memory = number_of(machine_.memory());
  }

  Exploration run() {
    list_serial_runs(start_.call, {});
    visit(start_);
    report_.states = seen_.size();
    return report_;
  }

 private:
  using Order = std::vector<std::pair<Id, Duration>>;

  void list_serial_runs(const std::array<Id, max_threads>& next, const Order& order) {
    if (order.size() == calls_.size()) serial_runs_.push_back(run_serially(order));
    for (std::size_t thread = 0; thread < thread_ends_.size(); ++thread) {
      if (next[thread] == thread_ends_[thread]) continue;
      auto rest = next;
      const Call& call = calls_[rest[thread]++];
      Order longer = order;
      longer.emplace_back(next[thread], call.now);
      list_serial_runs(rest, longer);
      if (call.later) {
        longer.back().second = *call.later;
        list_serial_runs(rest, longer);
      }
    }
  }

  SerialRun run_serially(const Order& order) {
    (void)locked_->run(Call{});
    for (const Call& call : scenario_.before)
      (void)locked_->run(call);
    SerialRun serial;
    CallSet ended = 0;
    for (const auto& [call, now] : order) {
      serial.result[call] = number_of(locked_->run({calls_[call].kind, calls_[call].cost, now}));
      serial.ended_before[call] = ended;
      ended |= only(call);
    }
    serial.final_state = probe(*locked_);
    return serial;
  }

  template <class Limiter>
  Id probe(Limiter& limiter) {
    std::vector<Decision> answers;
    for (const Call& call : scenario_.after)
      answers.push_back(limiter.run(call));
    return number_in(final_states_, answers);
  }

  void visit(const State& state) {
    if (!seen_.insert(state).second) return;
    if (state.ended == only(calls_.size()) - 1) judge(state);
    for (Id thread = 0; thread < thread_ends_.size() && report_.fault.empty(); ++thread) {
      if (state.call[thread] == thread_ends_[thread]) continue;
      State next = state;
      if (scenario_.preemptions) {
        const bool is_within_call = state.node[state.running] != state.call[state.running];
        if (thread != state.running && is_within_call) ++next.preemptions;
        if (static_cast<int>(next.preemptions) > *scenario_.preemptions) continue;
        next.running = thread;
      }
      schedule_.push_back(static_cast<char>('a' + thread));
      take_step(next, thread);
      visit(next);
      schedule_.pop_back();
    }
  }

  void take_step(State& state, Id thread) {
    const Id call = state.call[thread];
    if (state.node[thread] == call) state.ended_before[call] = state.ended;

    const Step step = nodes_[state.node[thread]].position.next.value();
    Memory& memory = machine_.memory() = *memories_[state.memory];
    const Bits answer = step.apply_to(memory);
    if (step.kind == Step::Kind::exchange) {
      state.memory = number_of(memory);
      if (answer.low == 0) ++report_.lost_exchanges;
    }

    state.node[thread] = child_of(nodes_[state.node[thread]], calls_[call], answer);
    const Node& node = nodes_[state.node[thread]];
    if (node.answers.size() > max_steps_of_a_call) fail("a call waits for another thread", state);
    if (node.position.next) return;

    state.result[call] = number_of(node.position.result);
    state.ended |= only(call);
    state.node[thread] = ++state.call[thread];
    const bool may_write = calls_[call].kind == Call::Kind::reset ||
                           (charges(calls_[call]) && node.position.result.allowed);
    if (node.position.has_written && !may_write) fail("a denial or a peek wrote", state);
  }

  Id child_of(Node& parent, const Call& call, Bits answer) {
    for (const Id child : parent.children) {
      if (nodes_[child].answers.back() == answer) return child;
    }
    std::vector<Bits> answers = parent.answers;
    answers.push_back(answer);
    const SteppingMachine::Position position = machine_.replay(call, answers);
    parent.children.push_back(static_cast<Id>(nodes_.size()));
    nodes_.push_back({std::move(answers), position});
    return parent.children.back();
  }

  void judge(const State& state) {
    const auto [final_state, is_new] = final_state_of_memory_.try_emplace(state.memory);
    if (is_new) {
      machine_.memory() = *memories_[state.memory];
      final_state->second = probe(machine_);
    }
    bool has_denial = false;
    for (std::size_t call = 0; call < calls_.size(); ++call) {
      has_denial |= charges(calls_[call]) && !results_[state.result[call]].allowed;
    }
    if (has_denial) ++report_.ends_with_denial;

    bool do_answers_fit = false;
    for (const SerialRun& serial : serial_runs_) {
      if (serial.result != state.result || !keeps_real_order(serial, state)) continue;
      if (serial.final_state == final_state->second) return;
      do_answers_fit = true;
    }
    fail(do_answers_fit ? "no serial order gives this final state"
                        : "no serial order gives these answers",
         state);
  }

  static bool keeps_real_order(const SerialRun& serial, const State& state) {
    for (std::size_t call = 0; call < max_calls; ++call) {
      if ((state.ended_before[call] & ~serial.ended_before[call]) != 0) return false;
    }
    return true;
  }

  static bool charges(const Call& call) {
    return call.kind == Call::Kind::allow_n || call.kind == Call::Kind::try_acquire;
  }

  std::uint8_t number_of(const Decision& decision) {
    const Id number = number_in(results_, decision);
    if (number > UINT8_MAX) throw std::length_error{"the scenario has too many answers"};
    return static_cast<std::uint8_t>(number);
  }

  Id number_of(const Memory& memory) {
    const auto [entry, is_new] =
        memory_numbers_.try_emplace(memory, static_cast<Id>(memories_.size()));
    if (is_new) memories_.push_back(&entry->first);
    return entry->second;
  }

  static void print(const Call& call, std::ostream& out) {
    constexpr std::array names{"allow_n", "try_acquire", "peek", "reset"};
    out << names.at(static_cast<std::size_t>(call.kind)) << '(' << call.cost << ") at "
        << call.now.count() << ' ';
  }

  void fail(std::string_view what, const State& state) {
    if (!report_.fault.empty()) return;
    std::ostringstream out;
    out << what << "\nschedule: " << schedule_ << "\nbefore: ";
    for (const Call& call : scenario_.before)
      print(call, out);
    for (std::size_t thread = 0; thread < thread_ends_.size(); ++thread) {
      for (std::size_t call = start_.call[thread]; call < thread_ends_[thread]; ++call) {
        out << '\n' << static_cast<char>('a' + thread) << ": ";
        print(calls_[call], out);
        if ((state.ended & only(call)) != 0) PrintTo(results_[state.result[call]], &out);
      }
    }
    report_.fault = out.str();
  }

  const Scenario& scenario_;
  SteppingMachine machine_;
  std::unique_ptr<ScriptedLimiter> locked_;
  Calls calls_;
  std::vector<std::size_t> thread_ends_;
  State start_;

  std::deque<Node> nodes_;  // grows while references into it are held
  std::vector<Decision> results_;
  std::vector<std::vector<Decision>> final_states_;
  std::unordered_map<Memory, Id, HashBytes> memory_numbers_;
  std::vector<const Memory*> memories_;
  std::unordered_map<Id, Id> final_state_of_memory_;
  std::vector<SerialRun> serial_runs_;

  std::unordered_set<State, HashBytes> seen_;
  std::string schedule_;
  Exploration report_;
};

}  // namespace

Exploration explore(const AnyAlgorithm& algorithm, const Scenario& scenario) {
  return Explorer{algorithm, scenario}.run();
}

}  // namespace sluice::testing
