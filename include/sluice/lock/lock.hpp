#pragma once

namespace sluice {
namespace detail {

template <class T>
concept Lockable = requires(T& lock) {
  lock.lock();
  lock.unlock();
};

template <class T>
concept LockFree = !Lockable<T> && requires {
  typename T::Word;
};

}  // namespace detail

/// How a state is shared between threads: any type with `lock()` and `unlock()`, or `Atomic`.
template <class T>
concept LockPolicy = detail::Lockable<T> || detail::LockFree<T>;

}  // namespace sluice
