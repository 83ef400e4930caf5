// Wires over TCP, for processes on several hosts that are not MPI's ranks.

#include <cerrno>
#include <iterator>
#include <system_error>

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "wires.h"

namespace horovod {
namespace backend {

namespace {

class OverSockets : public Wires {
public:
  OverSockets(int rank, const std::vector<int>& sockets)
      : Wires(rank, sockets.size(), 512 << 10), sockets_(sockets), sent_(size), received_(size) {
    for (int peer = 0; peer < size; ++peer) {
      epoll_event changes{EPOLLIN | EPOLLOUT | EPOLLET, {}};
      if (peer != rank && epoll_ctl(events_, EPOLL_CTL_ADD, sockets[peer], &changes) != 0) {
        throw std::system_error(errno, std::generic_category(), "Horovod can't watch a socket");
      }
    }
  }

  bool TrySend(int peer, const char* data, size_t bytes) override {
    return Finish(sent_[peer], bytes, [&](size_t done) {
      return send(sockets_[peer], data + done, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
    });
  }

  const char* TryReceive(int peer, char* place, size_t bytes) override {
    const auto read = [&](size_t done) { return recv(sockets_[peer], place + done, bytes - done, MSG_DONTWAIT); };
    return Finish(received_[peer], bytes, read) ? place : nullptr;
  }

  bool Await(const std::function<bool()>& progress) override {
    epoll_event events[64];
    return progress() || (epoll_wait(events_, events, std::size(events), 100) > 0 && progress());
  }

  void Leave() override {
    for (int peer = 0; peer < size; ++peer) {
      if (peer != rank) {
        shutdown(sockets_[peer], SHUT_WR); // a forked child may have it open too
        close(sockets_[peer]);
      }
    }
    close(events_);
  }

  bool HasLeft(int peer) override {
    pollfd socket{sockets_[peer], POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
  }

private:
  // An error needs no report here, as HasLeft gives it.
  template <typename Move> static bool Finish(size_t& done, size_t bytes, const Move& move) {
    while (done < bytes) {
      const ssize_t moved = move(done);
      if (moved <= 0) {
        return false;
      }
      done += moved;
    }
    done = 0;
    return true;
  }

  const std::vector<int> sockets_;
  std::vector<size_t> sent_, received_; // of the message that is under way
  const int events_ = epoll_create1(EPOLL_CLOEXEC);
};

} // namespace

std::shared_ptr<Wires> SocketWires(int rank, const std::vector<int>& sockets) {
  return std::make_shared<OverSockets>(rank, sockets);
}

} // namespace backend
} // namespace horovod
