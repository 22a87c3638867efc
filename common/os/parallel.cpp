#include "common/os/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

namespace sharedio {

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t max_threads = 32;
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::min(count, max_threads));
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (auto i = next++; i < count; i = next++) {
        try {
          work(i);
        } catch (...) {
          failures[i] = std::current_exception();
        }
      }
    });
  }
  threads.clear();
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

std::future<void> in_background(Action action) {
  return std::async(std::launch::async, std::move(action));
}

}  // namespace sharedio
