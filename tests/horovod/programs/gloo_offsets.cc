// Usage: gloo_offsets OFFSET. Sends 8 bytes over loopback to that offset of a buffer of 16, between two margins.
// Prints whether they were accepted, and the memory.
#include <iostream>
#include <thread>

#include "gloo/common/linux.cc"
#include "gloo/common/logging.cc"
#include "gloo/transport/address.cc"
#include "gloo/transport/buffer.cc"
#include "gloo/transport/context.cc"
#include "gloo/transport/device.cc"
#include "gloo/transport/pair.cc"
#include "gloo/transport/tcp/address.cc"
#include "gloo/transport/tcp/buffer.cc"
#include "gloo/transport/tcp/context.cc"
#include "gloo/transport/tcp/device.cc"
#include "gloo/transport/tcp/error.cc"
#include "gloo/transport/tcp/loop.cc"
#include "gloo/transport/tcp/pair.cc"
#include "gloo/transport/tcp/socket.cc"
#include "gloo/transport/tcp/unbound_buffer.cc"
#include "gloo/transport/unbound_buffer.cc"

int main(int, char** argv) {
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  auto first = device->createContext(0, 2), second = device->createContext(1, 2);
  for (auto& context : {first, second}) context->setTimeout(std::chrono::seconds(60));
  auto &sender = first->createPair(1), &receiver = second->createPair(0);
  const auto sender_address = sender->address().bytes(), receiver_address = receiver->address().bytes();
  std::thread connecting([&] { sender->connect(receiver_address); });
  receiver->connect(sender_address);
  connecting.join();

  std::string message = "received", memory = "<<<<<<<<................>>>>>>>>";
  auto target = receiver->createRecvBuffer(0, memory.data() + 8, 16);
  auto source = sender->createSendBuffer(0, message.data(), 8);
  source->send(0, 8, std::stoll(argv[1]));
  try {
    target->waitRecv();
    std::cout << "accepted ";
  } catch (const gloo::IoException&) {
    std::cout << "refused ";
  }
  std::cout << memory << std::endl;
  std::_Exit(0);
}
