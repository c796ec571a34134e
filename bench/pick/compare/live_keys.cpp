#include "pick/compare/live_keys.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <sluice/sluice.hpp>

namespace sluice::pick {
namespace {

constexpr std::size_t spans_per_slice = 64;

/// Bounds the memory of the sorting, at 2 bytes a span, and the passes over the spans.
constexpr std::size_t most_batches = 8;

/// The starts and ends of spans, counted in equal slices of time.
class SlicedSpans {
 public:
  SlicedSpans(const LiveSpans& spans, Duration first, Duration last)
      : spans_{&spans},
        first_{first},
        last_{last},
        shift_{shift_for(age_of(last), spans.size())},
        slices_((age_of(last) >> shift_) + 1) {
    for_each_change([this](std::uint64_t age, bool is_start) {
      Slice& slice = slices_[age >> shift_];
      ++(is_start ? slice.starts : slice.ends);
    });
    std::uint32_t live = 0;
    for (Slice& slice : slices_) {
      slice.live_before = live;
      live += slice.starts - slice.ends;
      surely_reached_ = std::max(surely_reached_, live);
    }
  }

  [[nodiscard]] LivePeak peak() {
    const std::size_t batch_size = 2 * spans_->size() / most_batches + 1;
    LivePeak peak;
    for (std::size_t first = 0, last = 0; first < slices_.size(); first = last) {
      std::size_t size = 0;
      for (; last < slices_.size() && size < batch_size; ++last) {
        Slice& slice = slices_[last];
        slice.next_place = size;
        if (may_hold_peak(slice)) size += slice.changes();
      }
      if (size == 0) continue;
      std::vector<Change> changes = changes_in(first, last, size);
      for (std::size_t index = first; index < last; ++index) {
        const Slice& slice = slices_[index];
        if (!may_hold_peak(slice)) continue;
        raise(peak, index, std::span{changes}.first(slice.next_place).last(slice.changes()));
      }
    }
    return peak;
  }

 private:
  /// Twice the time into its slice, and 1 more for a start: at one instant, the ends sort first.
  using Change = std::uint64_t;

  struct Slice {
    std::uint32_t starts = 0;
    std::uint32_t ends = 0;
    std::uint32_t live_before = 0;
    std::size_t next_place = 0;  // among the changes of its batch

    [[nodiscard]] std::size_t changes() const { return std::size_t{starts} + ends; }
  };

  static std::uint64_t shift_for(std::uint64_t oldest_age, std::size_t spans) {
    return static_cast<unsigned>(std::bit_width(oldest_age / (spans / spans_per_slice + 2)));
  }

  [[nodiscard]] std::uint64_t age_of(Duration time) const {
    return detail::as_unsigned(time) - detail::as_unsigned(first_);
  }

  [[nodiscard]] bool may_hold_peak(const Slice& slice) const {
    return slice.starts > 0 && slice.live_before + slice.starts >= surely_reached_;
  }

  template <class Visit>
  void for_each_change(Visit visit) const {
    spans_->for_each([&](LiveSpan span, Calls /*calls*/, const Call& /*call*/) {
      visit(age_of(span.start), true);
      if (span.end <= last_) visit(age_of(span.end), false);
    });
  }

  /// Of the slices from `first` up to `last` that may hold the peak, one slice after another.
  std::vector<Change> changes_in(std::size_t first, std::size_t last, std::size_t size) {
    std::vector<Change> changes(size);
    for_each_change([&](std::uint64_t age, bool is_start) {
      const std::uint64_t index = age >> shift_;
      if (index < first || index >= last || !may_hold_peak(slices_[index])) return;
      changes[slices_[index].next_place++] = 2 * (age - (index << shift_)) + (is_start ? 1 : 0);
    });
    return changes;
  }

  void raise(LivePeak& peak, std::uint64_t index, std::span<Change> changes) const {
    std::sort(changes.begin(), changes.end());
    std::int64_t keys = slices_[index].live_before;
    for (const Change change : changes) {
      keys += change % 2 == 1 ? 1 : -1;
      if (keys <= peak.keys) continue;
      const std::uint64_t time = detail::as_unsigned(first_) + (index << shift_) + change / 2;
      peak = {keys, Duration{static_cast<Duration::rep>(time)}};
    }
  }

  const LiveSpans* spans_;
  Duration first_;
  Duration last_;
  std::uint64_t shift_;  // from an age to its slice
  std::vector<Slice> slices_;
  std::uint32_t surely_reached_ = 0;
};

}  // namespace

// Sorting all the starts and ends would take longer than the replay did. So they are counted in
// slices of time, and sorted only for those slices in which the peak can lie.
LivePeak live_peak(const LiveSpans& spans, Duration first, Duration last) {
  return spans.size() == 0 ? LivePeak{} : SlicedSpans{spans, first, last}.peak();
}

std::vector<std::span<const Call>> calls_of_live_keys(const LiveSpans& spans, Duration time,
                                                      KeyId key_stride) {
  std::vector<std::span<const Call>> found;
  spans.for_each([&](LiveSpan span, Calls calls, const Call& call) {
    if (span.start <= time && time < span.end && calls.key() % key_stride == 0) {
      found.emplace_back(&call, calls.end());
    }
  });
  return found;
}

}  // namespace sluice::pick
