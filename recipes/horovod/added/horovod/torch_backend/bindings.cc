// The functions that connect.py builds a back end from.

#include <pybind11/chrono.h>
#include <pybind11/functional.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.h"

namespace horovod {
namespace backend {

namespace {

namespace py = pybind11;

std::vector<std::weak_ptr<Lane>> lanes; // under the GIL

// `meeting` is a meeting.Meeting.
common::Peers PeersOf(const py::object& meeting) {
  return {meeting.attr("rank").cast<int>(), meeting.attr("size").cast<int>(),
          [&](void* data, size_t bytes) {
            const py::bytes mine(static_cast<char*>(data), bytes);
            meeting.attr("from_first")(mine).cast<std::string>().copy(static_cast<char*>(data), bytes);
          },
          [&](bool mine) { return meeting.attr("all")(mine).cast<bool>(); }};
}

c10::intrusive_ptr<c10d::Backend> Split(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                        std::vector<int> global_ranks, Milliseconds timeout) {
  const py::gil_scoped_acquire gil;
  const auto connect = py::module_::import("horovod.torch_backend.connect").attr("connect");
  return connect(store, rank, global_ranks, timeout).cast<c10::intrusive_ptr<c10d::Backend>>();
}

c10::intrusive_ptr<c10d::Backend> Make(const py::object& meeting, std::vector<std::shared_ptr<Wires>> wires,
                                       bool shares_memory, const std::string& name, std::vector<int> global_ranks) {
  const Members members{name, std::move(global_ranks)};
  auto ring = shares_memory ? common::HostRing::Connect(PeersOf(meeting), true) : nullptr;
  auto collectives = std::make_shared<CollectiveLane>(wires.at(0), members, std::move(ring));
  auto messages = std::make_shared<MessageLane>(wires.at(1), members);
  lanes.erase(std::remove_if(lanes.begin(), lanes.end(), [](const auto& each) { return each.expired(); }), lanes.end());
  lanes.insert(lanes.end(), {collectives, messages});
  return c10::make_intrusive<Backend>(collectives, messages, meeting.attr("timeout").cast<Milliseconds>(), Split);
}

std::vector<std::shared_ptr<Lane>> OpenLanes() {
  std::vector<std::shared_ptr<Lane>> open;
  for (const auto& each : lanes) {
    if (auto lane = each.lock()) {
      open.push_back(std::move(lane));
    }
  }
  return open;
}

void GiveUp(const std::string& reason) {
  for (const auto& lane : OpenLanes()) {
    lane->GiveUp(reason);
  }
}

void CloseAll(bool at_once) {
  const auto open = OpenLanes();
  const py::gil_scoped_release no_gil;
  for (const auto& lane : open) {
    lane->Close(at_once ? Milliseconds(0) : Lane::kLastPatience);
  }
  for (const auto& lane : open) {
    lane->AwaitEnd();
  }
}

} // namespace

void Bind(py::module_ module) {
  py::class_<Wires, std::shared_ptr<Wires>>(module, "Wires", py::module_local());
  module.def("host_wires", [](const py::object& meeting, bool wanted) { return HostWires(PeersOf(meeting), wanted); });
  module.def("socket_wires", &SocketWires);
  module.def("make", &Make);
  module.def("thread_waits", &Waiting::Includes);
  module.def("give_up", &GiveUp);
  module.def("close_all", &CloseAll);
#if HAVE_MPI
  module.def("begin_mpi", &BeginMpi, py::call_guard<py::gil_scoped_release>());
  module.def("mpi_wires", &MpiWires);
  module.def("end_mpi", &EndMpi, py::call_guard<py::gil_scoped_release>());
#endif
}

} // namespace backend
} // namespace horovod
