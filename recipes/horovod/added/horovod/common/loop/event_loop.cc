#include "event_loop.h"

#include <algorithm>
#include <cmath>

#include "wait_guesser.h"

namespace horovod {
namespace common {

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// Stall checks and another rank's shutdown need cycles even when no rank has work.
constexpr milliseconds kIdleBeat{100};
// The default length of a fixed cycle. Where no event says when to start, the loop keeps this pace.
constexpr milliseconds kFixedCycle{1};
constexpr int64_t kGpuBytesWorthACycle = 32 << 20;
// An exchange beside the computation spins through whole time slices, so a rank that gathers skips idle beats.
constexpr milliseconds kLongestGathering{1000};
constexpr microseconds kFirstRetry{50};

// Waiting for other ranks: spin at first, then nap for a share of the time since the last event.
constexpr microseconds kSpin{200};
constexpr int kWaitPerNap = 16;
constexpr microseconds kShortestNap{20};
constexpr microseconds kShortestNapWhileComputing{250};
constexpr milliseconds kLongestNap{4};

} // namespace

EventLoop& event_loop() {
  static EventLoop loop;
  return loop;
}

void EventLoop::Wake() {
  if (enabled_) {
    last_event_ = Clock::now();
    doorbell_.Ring();
  }
}

// On a single core a cycle interrupts the computation and overlaps with little, so gradients wait for each other.
// Only a GPU goes on computing meanwhile.
bool EventLoop::Gathers(int64_t gpu_bytes) const {
  return enabled_ && !has_spare_core_ && gpu_bytes < kGpuBytesWorthACycle;
}

bool EventLoop::WorthGathering(const Backlog& backlog) const {
  return backlog.only_allreduces && Gathers(backlog.new_gpu_bytes);
}

void EventLoop::TensorsEnqueued(const Backlog& before, const Backlog& after) {
  const bool first = before.new_tensors == 0;
  // While it gathers, the loop has nothing to do unless it must guess the wait, or another thread waits already.
  if (WorthGathering(after) ? first && (!waits_are_reported_ || WaitIsReported()) : first || WorthGathering(before)) {
    Wake();
  }
}

void EventLoop::ResultPolled() {
  if (!polled_.exchange(true)) {
    Wake();
  }
}

void EventLoop::RequestCycle() {
  cycle_requested_ = true;
  Wake();
}

EventLoop::Waiter::Waiter() {
  ++event_loop().waiters_;
  event_loop().Wake();
}

EventLoop::Waiter::~Waiter() { --event_loop().waiters_; }

void EventLoop::Enable(int ranks, bool has_spare_core) {
  has_spare_core_ = has_spare_core;
  collective_rounds_ = std::max(1, (int)std::ceil(std::log2(ranks)));
  retry_delay_ = kFirstRetry;
  enabled_ = true;
}

bool EventLoop::WaitForCycle(const std::function<Backlog()>& look) {
  const auto start = Clock::now();
  auto gathering_end = Clock::time_point::max();
  WaitGuesser guesser(has_spare_core_);
  wait_is_guessed_ = false;

  while (true) {
    const auto ticket = doorbell_.Ticket();
    const bool requested = cycle_requested_.exchange(false);
    const Backlog backlog = look();
    const auto now = Clock::now();

    const bool gathering = backlog.new_tensors > 0 && WorthGathering(backlog);
    const auto next_beat = start + (gathering ? kLongestGathering : kIdleBeat);
    auto due = next_beat;
    auto next_look = next_beat;
    if (backlog.pending) {
      if (!WorthGathering(backlog)) {
        gathering_end = std::min(gathering_end, now + kFixedCycle);
      }
      due = std::min(due, gathering_end);
      if (!waits_are_reported_ && !wait_is_guessed_) {
        wait_is_guessed_ = guesser.Look(backlog.new_tensors, now);
        next_look = wait_is_guessed_ ? next_beat : guesser.next_look();
      }
      if (WaitIsReported() || wait_is_guessed_) {
        // With nothing new to tell, hold back: all ranks may be waiting, each for something else.
        due = std::min(due, backlog.new_tensors > 0 ? now : cycle_start_ + retry_delay_);
      }
    }
    if (backlog.outside_some_set) {
      due = std::min(due, cycle_start_ + kFixedCycle);
    }

    if (requested || due <= now) {
      BeginCycle(backlog);
      return requested || backlog.pending;
    }
    doorbell_.Sleep(ticket, std::min(due, next_look) - now);
  }
}

void EventLoop::BeginCycle(const Backlog& backlog) {
  cycle_start_ = Clock::now();
  polled_ = false;
  retry_delay_ = backlog.new_tensors > 0 ? kFirstRetry : std::min<Clock::duration>(2 * retry_delay_, kFixedCycle);
  if (backlog.new_tensors > 0 || backlog.outside_some_set) {
    last_event_ = cycle_start_;
  }
}

void EventLoop::OperationPerformed() {
  last_event_ = Clock::now();
  retry_delay_ = kFirstRetry;
}

void EventLoop::WaitForOtherRanks(const std::function<bool()>& arrived) {
  while (true) {
    const auto ticket = doorbell_.Ticket();
    if (arrived()) {
      return;
    }
    const auto waited = Clock::now() - last_event_.load();
    const bool computing = waiters_ == 0 && !wait_is_guessed_;
    if (computing || waited > kSpin) {
      // Each round of a collective can find a rank napping, so the naps of a larger job are shorter.
      const auto nap = std::min<Clock::duration>(waited / (kWaitPerNap * collective_rounds_), kLongestNap);
      doorbell_.Sleep(ticket, std::max<Clock::duration>(nap, computing ? kShortestNapWhileComputing : kShortestNap));
    }
  }
}

} // namespace common
} // namespace horovod
