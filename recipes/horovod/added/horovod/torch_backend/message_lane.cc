#include "message_lane.h"

#include <algorithm>
#include <cstring>

namespace horovod {
namespace backend {

namespace {

bool Matches(const Message& receive, int peer, int64_t tag) {
  return (receive.peer == peer || receive.peer == Message::kAnyRank) && receive.header.tag == tag;
}

std::string Contents(const Message::Header& header) {
  return std::to_string(header.bytes / c10::elementSize(header.type)) + " " + c10::toString(header.type);
}

std::string CallOf(const Message& message) {
  return (message.is_send ? "send of " : "recv of ") + Contents(message.header) + " with tag " +
         std::to_string(message.header.tag);
}

} // namespace

void MessageLane::Submit(std::shared_ptr<Message> message) {
  std::unique_lock<std::mutex> lock(mutex_);
  CheckIsOpen();
  const int peer = message->peer;
  const std::string other = peer == Message::kAnyRank ? "any rank" : members.Rank(peer);
  message->listed.emplace(message->is_send ? "send" : "recv", (message->is_send ? "to " : "from ") + other, false,
                          message->header.bytes);
  message->since = Clock::now();
  ++unfinished_;
  if (!message->is_send) {
    receives_.push_back(std::move(message));
  } else if (peer == wires->rank) {
    kept_.push_back({peer, message->header, {message->data, message->data + message->header.bytes}});
    done_.push_back(std::move(message));
  } else {
    peers_[peer].sends.push_back(std::move(message));
  }
  while (Progress() && !found_) {
  }
  FinishDone(lock);
  if (!IsIdle()) {
    WakeThread();
  }
}

// Returns whether anything has changed. An error is left for the thread, which may be asleep on the wires.
bool MessageLane::Progress() {
  if (found_ || failure_) {
    return true;
  }
  bool moved = false;
  try {
    for (auto kept = kept_.begin(); kept != kept_.end();) {
      if (auto receive = TakeReceive(*kept)) {
        std::copy(kept->body.begin(), kept->body.end(), receive->data);
        done_.push_back(std::move(receive));
        kept = kept_.erase(kept);
        moved = true;
      } else {
        ++kept;
      }
    }
    for (int peer = 0; peer < wires->size; ++peer) {
      moved |= peer != wires->rank && int(Send(peer)) | int(Receive(peer));
    }
  } catch (const std::exception&) {
    found_ = std::current_exception();
    return true;
  }
  return moved;
}

bool MessageLane::Send(int peer) {
  Peer& to = peers_[peer];
  if (to.sends.empty()) {
    return false;
  }
  Message& message = *to.sends.front();
  const size_t bytes = to.sent ? std::min(message.header.bytes - *to.sent, wires->piece_bytes) : 0;
  if (!(to.sent ? wires->TrySend(peer, message.data + *to.sent, bytes)
                : wires->TrySend(peer, (const char*)&message.header, sizeof(message.header)))) {
    return false;
  }
  to.sent = to.sent.value_or(0) + bytes;
  message.since = Clock::now();
  if (to.sent == message.header.bytes) {
    to.sent.reset();
    done_.splice(done_.end(), to.sends, to.sends.begin());
  }
  return true;
}

bool MessageLane::Receive(int peer) {
  Peer& from = peers_[peer];
  Arrival& arrival = from.arrival;
  const auto read = [&](char* place, size_t bytes) {
    const char* piece = wires->TryReceive(peer, place, bytes);
    if (piece != nullptr) {
      std::memmove(place, piece, piece == place ? 0 : bytes);
      wires->Release(peer);
    }
    return piece != nullptr;
  };
  if (!from.received) {
    const auto listens = [&](const auto& each) { return each->peer == peer || each->peer == Message::kAnyRank; };
    if (std::none_of(receives_.begin(), receives_.end(), listens) ||
        !read((char*)&arrival.header, sizeof(arrival.header))) {
      return false;
    }
    arrival.peer = peer;
    from.receive = TakeReceive(arrival);
    arrival.body.resize(from.receive ? 0 : arrival.header.bytes);
    from.received = 0;
  } else {
    const size_t bytes = std::min(arrival.header.bytes - *from.received, wires->piece_bytes);
    if (!read((from.receive ? from.receive->data : arrival.body.data()) + *from.received, bytes)) {
      return false;
    }
    *from.received += bytes;
  }
  if (from.receive) {
    from.receive->since = Clock::now();
  }
  if (from.received == arrival.header.bytes) {
    from.received.reset();
    if (from.receive) {
      done_.push_back(std::move(from.receive));
    } else {
      kept_.push_back({peer, arrival.header, std::move(arrival.body)});
    }
  }
  return true;
}

// The oldest that matches, if any.
std::shared_ptr<Message> MessageLane::TakeReceive(const Arrival& arrival) {
  const auto matches = [&](const auto& each) { return Matches(*each, arrival.peer, arrival.header.tag); };
  const auto found = std::find_if(receives_.begin(), receives_.end(), matches);
  if (found == receives_.end()) {
    return nullptr;
  }
  auto receive = *found;
  if (arrival.header.bytes != receive->header.bytes || arrival.header.type != receive->header.type) {
    throw std::runtime_error("Horovod's back end found mismatched messages in " + members.name + ": " +
                             members.Rank(arrival.peer) + " sent " + Contents(arrival.header) + ", and " +
                             members.Rank(wires->rank) + " called " + CallOf(*receive) + ".");
  }
  receives_.erase(found);
  receive->peer = arrival.peer;
  receive->listed->Start();
  return receive;
}

MessageLane::Messages MessageLane::UnderWay() const {
  Messages all = receives_;
  for (const Peer& peer : peers_) {
    all.insert(all.end(), peer.sends.begin(), peer.sends.end());
    all.insert(all.end(), peer.receive ? 1 : 0, peer.receive);
  }
  return all;
}

// A rank's last message may come just after the news that it has left, so that counts only at the next look.
void MessageLane::CheckPeers() {
  std::vector<int> gone;
  for (const auto& message : UnderWay()) {
    const bool is_any = message->peer == Message::kAnyRank;
    int others = 0, lost = 0, last = 0;
    for (int peer = is_any ? 0 : message->peer; peer <= (is_any ? wires->size - 1 : message->peer); ++peer) {
      if (peer != wires->rank) {
        ++others;
        lost += peers_[last = peer].has_left;
        gone.insert(gone.end(), wires->HasLeft(peer), peer);
      }
    }
    if (others > 0 && lost == others) {
      throw Deserted(CallOf(*message), last);
    }
    const bool is_abandoned = closed_ && !message->is_send && !message->listed->started;
    if (is_abandoned) {
      throw std::runtime_error("Horovod's back end was closed during " + CallOf(*message) + ".");
    }
    CheckPatience(CallOf(*message), message->peer, message->since, message->timeout);
  }
  for (int peer : gone) {
    peers_[peer].has_left = true;
  }
}

void MessageLane::Serve(std::unique_lock<std::mutex>& lock) {
  const auto has_work = [&] { return ended_ || (!failure_ && !UnderWay().empty()); };
  while (changed_.wait(lock, has_work), !ended_) {
    ServeOnce(lock);
  }
}

void MessageLane::ServeIfOwnThread(const std::function<bool()>& is_done) {
  while (IsOwnThread() && !is_done()) {
    std::unique_lock<std::mutex> lock(mutex_);
    FinishDone(lock);
    if (is_done() || failure_ || UnderWay().empty()) {
      return;
    }
    ServeOnce(lock);
  }
}

void MessageLane::ServeOnce(std::unique_lock<std::mutex>& lock) {
  thread_has_wires_ = true;
  lock.unlock();
  const bool moved = wires->Await([&] {
    std::lock_guard<std::mutex> guard(mutex_);
    return Progress() || unfinished_ == 0;
  });
  lock.lock();
  thread_has_wires_ = false;
  try {
    if (found_) {
      std::rethrow_exception(found_);
    }
    if (!moved) {
      CheckPeers();
    }
  } catch (const std::exception&) {
    failed_ = UnderWay();
    Fail(std::current_exception(), std::make_shared<Messages>(failed_));
  }
  FinishDone(lock);
}

// Callbacks run without the lock, as they may send, and so does freeing a tensor, which can take the GIL.
void MessageLane::FinishDone(std::unique_lock<std::mutex>& lock) {
  while (!done_.empty() || !failed_.empty()) {
    const std::exception_ptr error = done_.empty() ? failure_ : nullptr;
    Messages& from = error ? failed_ : done_;
    auto message = std::move(from.front());
    from.pop_front();
    lock.unlock();
    message->listed.reset();
    message->finish(error, message->peer);
    message.reset();
    lock.lock();
    --unfinished_;
  }
  EndIfDue();
}

} // namespace backend
} // namespace horovod
