// Wires over the site's MPI. Its own collectives aren't used: a blocking one can't time out or notice that a rank has
// gone, and each group would need a communicator.

#if HAVE_MPI

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "../common/mpi/mpi_thread.h"
#include "wires.h"

namespace horovod {
namespace backend {

namespace {

using namespace std::chrono_literals;

// A piece travels in parts that are under way together. Open MPI sends one of this size over TCP without asking the
// receiver first, and it stays in the cache, which halves the time. Together they fill a fast network.
constexpr size_t kPartBytes = 60 << 10;
constexpr size_t kParts = 8;

MPI_Comm all_ranks = MPI_COMM_NULL;
std::mutex farewells_mutex;
std::vector<MPI_Request> farewells; // those still under way, of wires that this rank has left

bool IsDone(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done;
}

bool FarewellsAreDone() {
  std::lock_guard<std::mutex> guard(farewells_mutex);
  farewells.erase(std::remove_if(farewells.begin(), farewells.end(), IsDone), farewells.end());
  return farewells.empty();
}

class OverMpi : public Wires {
public:
  OverMpi(int rank, const std::vector<int>& mpi_ranks, const std::vector<int>& numbers)
      : Wires(rank, mpi_ranks.size(), kParts * kPartBytes) {
    for (int peer = 0; peer < size; ++peer) {
      peers_.push_back({mpi_ranks[peer], 2 * numbers[peer]});
    }
  }

  bool TrySend(int peer, const char* data, size_t bytes) override {
    Peer& to = peers_[peer];
    return Move(to.sending, bytes, [&](size_t offset, int length, MPI_Request* request) {
      MPI_Isend(data + offset, length, MPI_BYTE, to.mpi_rank, to.tag, all_ranks, request);
    });
  }

  const char* TryReceive(int peer, char* place, size_t bytes) override {
    Peer& from = peers_[peer];
    const auto start = [&](size_t offset, int length, MPI_Request* request) {
      MPI_Irecv(place + offset, length, MPI_BYTE, from.mpi_rank, peers_[rank].tag, all_ranks, request);
    };
    return Move(from.receiving, bytes, start) ? place : nullptr;
  }

  // MPI has nothing to sleep on, and moves data only while it is asked. So the naps grow with the wait.
  bool Await(const std::function<bool()>& progress) override {
    const auto start = std::chrono::steady_clock::now();
    while (!progress()) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > 500ms) {
        return false;
      }
      if (waited < 2ms) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 1ms));
      }
    }
    return true;
  }

  void Leave() override {
    int has_ended = 0; // by a script that started it itself
    if (MPI_Finalized(&has_ended), has_ended) {
      return;
    }
    std::lock_guard<std::mutex> guard(farewells_mutex);
    for (int peer = 0; peer < size; ++peer) {
      Peer& other = peers_[peer];
      for (MPI_Request& each : other.receiving) {
        MPI_Cancel(&each);
        MPI_Request_free(&each);
      }
      for (MPI_Request& each : other.sending) {
        MPI_Request_free(&each);
      }
      if (peer != rank) {
        MPI_Request mine, theirs;
        MPI_Isend(nullptr, 0, MPI_BYTE, other.mpi_rank, other.tag + 1, all_ranks, &mine);
        MPI_Irecv(nullptr, 0, MPI_BYTE, other.mpi_rank, peers_[rank].tag + 1, all_ranks, &theirs);
        farewells.insert(farewells.end(), {mine, theirs});
      }
    }
    // A first message to a rank may need a connection, and nobody may ask MPI again for a long time.
    const auto end = std::chrono::steady_clock::now() + 1s;
    for (int peer = 1; peer < size; ++peer) {
      while (!IsDone(farewells.end()[-2 * peer]) && std::chrono::steady_clock::now() < end) {
        std::this_thread::sleep_for(100us);
      }
    }
  }

  bool HasLeft(int peer) override {
    int found = 0;
    MPI_Iprobe(peers_[peer].mpi_rank, peers_[rank].tag + 1, all_ranks, &found, MPI_STATUS_IGNORE);
    return found;
  }

private:
  struct Peer {
    int mpi_rank;
    int tag; // under which it receives messages; the next is for farewells
    std::vector<MPI_Request> sending, receiving; // the parts that are under way
  };

  template <typename Start> static bool Move(std::vector<MPI_Request>& parts, size_t bytes, const Start& start) {
    for (size_t offset = parts.empty() ? 0 : bytes; offset < bytes; offset += kPartBytes) {
      start(offset, std::min(kPartBytes, bytes - offset), &parts.emplace_back());
    }
    parts.erase(parts.begin(), std::find_if_not(parts.begin(), parts.end(), IsDone));
    return parts.empty();
  }

  std::vector<Peer> peers_;
};

} // namespace

std::optional<int> BeginMpi() {
  int threads = MPI_THREAD_SINGLE, rank;
  MPI_Query_thread(&threads);
  if (threads != MPI_THREAD_MULTIPLE) {
    return std::nullopt;
  }
  common::mpi_thread::Hold(true);
  MPI_Comm_dup(MPI_COMM_WORLD, &all_ranks);
  MPI_Comm_rank(all_ranks, &rank);
  return rank;
}

std::shared_ptr<Wires> MpiWires(int rank, const std::vector<int>& mpi_ranks, const std::vector<int>& numbers) {
  FarewellsAreDone();
  return std::make_shared<OverMpi>(rank, mpi_ranks, numbers);
}

void EndMpi() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (all_ranks != MPI_COMM_NULL && !has_ended) {
    while (!FarewellsAreDone()) {
      std::this_thread::sleep_for(5ms);
    }
    MPI_Comm_free(&all_ranks);
  }
  common::mpi_thread::Hold(false);
}

} // namespace backend
} // namespace horovod

#endif // HAVE_MPI
