// Send and receive. A message is a header and a body. One that nobody has asked for is read only if a receive from
// that rank waits behind it, and is then kept.

#ifndef HOROVOD_BACKEND_MESSAGE_LANE_H
#define HOROVOD_BACKEND_MESSAGE_LANE_H

#include <list>
#include <optional>

#include "../common/activity.h"
#include "algorithms.h"

namespace horovod {
namespace backend {

struct Message {
  static constexpr int kAnyRank = -1;

  struct Header {
    int64_t tag;
    uint64_t bytes;
    c10::ScalarType type;
  };

  bool is_send;
  int peer;
  Header header;
  char* data;
  Milliseconds timeout;
  std::function<void(std::exception_ptr, int peer)> finish; // keeps `data` alive

  // Set by the lane.
  std::optional<common::activity::ListedCall> listed;
  Clock::time_point since;
};

class MessageLane : public Lane {
public:
  MessageLane(std::shared_ptr<Wires> wires, Members members)
      : Lane(std::move(wires), std::move(members)), peers_(this->wires->size) {}

  void Submit(std::shared_ptr<Message> message);
  // For a wait. In a callback that the lane's thread runs, nobody else would do the work.
  void ServeIfOwnThread(const std::function<bool()>& is_done);

private:
  using Messages = std::list<std::shared_ptr<Message>>;

  struct Arrival {
    int peer;
    Message::Header header;
    std::vector<char> body;
  };

  struct Peer {
    Messages sends;
    std::optional<size_t> sent; // of the first one's body, once its header has gone
    Arrival arrival;
    std::optional<size_t> received;   // likewise
    std::shared_ptr<Message> receive; // that the body goes to, or null if it is kept
    bool has_left = false;
  };

  bool IsIdle() const override { return unfinished_ == 0 && !thread_has_wires_; }
  void Serve(std::unique_lock<std::mutex>& lock) override;
  void ServeOnce(std::unique_lock<std::mutex>& lock);
  bool Progress();
  bool Send(int peer);
  bool Receive(int peer);
  std::shared_ptr<Message> TakeReceive(const Arrival& arrival);
  void CheckPeers();
  Messages UnderWay() const;
  void FinishDone(std::unique_lock<std::mutex>& lock);

  std::vector<Peer> peers_;
  Messages receives_; // that have no message yet
  std::list<Arrival> kept_;
  Messages done_, failed_;
  int unfinished_ = 0;
  std::exception_ptr found_; // by Progress
  bool thread_has_wires_ = false;
};

} // namespace backend
} // namespace horovod

#endif // HOROVOD_BACKEND_MESSAGE_LANE_H
