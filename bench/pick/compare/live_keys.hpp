#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

/// A span of time in which something always counted against a key.
struct LiveSpan {
  Duration start;
  Duration end;  ///< the first instant at which nothing does
};

/// The spans of one replay. Nearly every call may begin one, and then most are equally long. So a
/// bit marks each call that does, and a length is stored only where it changes.
class LiveSpans {
 public:
  /// Starts afresh for these calls, which must outlive the spans.
  void reset(Groups groups) {
    groups_ = groups;
    marks_.assign(call_count(groups) / calls_per_word + 1, {});
    lengths_.clear();
    size_ = 0;
  }

  /// From the call that so many precede in the groups. Spans are added in that order.
  void add(std::size_t ordinal, Duration length) {
    Marks& marks = marks_[ordinal / calls_per_word];
    const std::uint64_t bit = std::uint64_t{1} << ordinal % calls_per_word;
    marks.begins |= bit;
    ++size_;
    if (!lengths_.empty() && lengths_.back() == length) return;
    marks.changes_length |= bit;
    lengths_.push_back(length);
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Calls `visit(span, calls, call)` with the key's calls, and the one that began the span.
  template <class Visit>
  void for_each(Visit visit) const {
    auto calls = groups_.begin();
    std::size_t calls_before = 0;
    auto next_length = lengths_.begin();
    Duration length{};
    for (std::size_t word = 0; word < marks_.size(); ++word) {
      const Marks marks = marks_[word];
      for (std::uint64_t left = marks.begins; left != 0; left &= left - 1) {
        const auto place = static_cast<unsigned>(std::countr_zero(left));
        const std::size_t ordinal = word * calls_per_word + place;
        while (ordinal - calls_before >= calls->size())
          calls_before += calls++->size();
        if ((marks.changes_length >> place & 1U) != 0) length = *next_length++;
        const Call& call = (*calls)[ordinal - calls_before];
        visit(LiveSpan{call.time(), call.time() + length}, *calls, call);
      }
    }
  }

 private:
  static constexpr std::size_t calls_per_word = 64;

  struct Marks {
    std::uint64_t begins = 0;
    std::uint64_t changes_length = 0;
  };

  Groups groups_;
  std::vector<Marks> marks_;
  std::deque<Duration> lengths_;  // which grows without a copy
  std::size_t size_ = 0;
};

struct LivePeak {
  std::int64_t keys = 0;
  Duration time{};  ///< the first at which so many were live
};

/// The most spans that hold one instant. All start from `first` to `last`.
[[nodiscard]] LivePeak live_peak(const LiveSpans& spans, Duration first, Duration last);

/// For one key in `key_stride`, if it is live at that time: its calls from the start of that span
/// on.
[[nodiscard]] std::vector<std::span<const Call>> calls_of_live_keys(const LiveSpans& spans,
                                                                    Duration time,
                                                                    KeyId key_stride);

}  // namespace sluice::pick
