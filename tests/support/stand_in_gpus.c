// A stand-in for both libnvidia-ml.so.1 and libcuda.so.1: a node with two GPUs, whose readings are the files in
// $STAND_IN_NODE/gpu0 and gpu1. A missing file is a reading that the GPU lacks, and `rising` is a counter that grows.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3 };
typedef unsigned long long Count;
typedef int* Gpu;
static int gpus[] = {0, 1};

static int read_count(Gpu gpu, const char* name, Count* value) {
  static Count rising;
  char path[4096];
  snprintf(path, sizeof path, "%s/gpu%d/%s", getenv("STAND_IN_NODE"), *gpu, name);
  FILE* file = fopen(path, "r");
  if (!file) return NOT_SUPPORTED;
  if (fscanf(file, "%llu", value) != 1) *value = rising += 100000;
  return fclose(file);
}

static int read_number(Gpu gpu, const char* name, unsigned* value) {
  Count count = 0;
  int status = read_count(gpu, name, &count);
  *value = count;
  return status;
}

int nvmlInit_v2(void) { return SUCCESS; }
const char* nvmlErrorString(int code) { return code == NOT_SUPPORTED ? "Not Supported" : "Invalid Argument"; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* bus, Gpu* gpu) {
  int index;
  if (sscanf(bus, "0000:%dB:00.0", &index) != 1) return INVALID_ARGUMENT;
  *gpu = &gpus[index];
  return SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(Gpu gpu, int type, int since, Count* count) {
  return since ? INVALID_ARGUMENT : read_count(gpu, type ? "uncorrected" : "corrected", count);
}

int nvmlDeviceGetRemappedRows(Gpu gpu, unsigned* corrected, unsigned* other, unsigned* pending, unsigned* failed) {
  *corrected = *other = 1;
  return read_number(gpu, "remap_pending", pending) | read_number(gpu, "remap_failed", failed);
}

int nvmlDeviceGetNvLinkState(Gpu gpu, unsigned link, unsigned* is_up) {
  int status = read_number(gpu, "nvlinks", is_up);
  *is_up = link < *is_up;
  return status;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(Gpu gpu, unsigned link, unsigned* type) {
  return read_number(gpu, "nvlinks_end_at", type);
}

int nvmlDeviceGetNvLinkErrorCounter(Gpu gpu, unsigned link, int counter, Count* count) {
  *count = 0;
  return counter == 3 && link == 1 ? read_count(gpu, "nvlink_crc", count) : SUCCESS;
}

int nvmlDeviceGetP2PStatus(Gpu gpu, Gpu peer, int capability, unsigned* status) {
  *status = 0;
  return capability == 2 && gpu != peer ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu gpu, Count* bits) { return read_count(gpu, "throttle", bits); }
int nvmlDeviceGetRetiredPagesPendingStatus(Gpu gpu, unsigned* is) { return read_number(gpu, "retire_pending", is); }
int nvmlDeviceGetCurrPcieLinkWidth(Gpu gpu, unsigned* lanes) { return read_number(gpu, "lanes", lanes); }
int nvmlDeviceGetMaxPcieLinkWidth(Gpu gpu, unsigned* lanes) { return read_number(gpu, "max_lanes", lanes); }
int nvmlDeviceGetPcieReplayCounter(Gpu gpu, unsigned* count) { return read_number(gpu, "replays", count); }
int nvmlDeviceGetC2cModeInfoV(Gpu gpu, unsigned* is_on) { return read_number(gpu, "c2c", is_on); }

int cuInit(unsigned flags) { return SUCCESS; }
int cuDeviceGetCount(int* count) { return *count = 2, SUCCESS; }
int cuDeviceGet(int* gpu, int index) { return *gpu = index, SUCCESS; }
int cuDeviceGetUuid(char* uuid, int gpu) { return memset(uuid, gpu, 16), SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int gpu) { return *bytes = 5ull << 30, SUCCESS; }
int cuDeviceGetName(char* name, int size, int gpu) { return snprintf(name, size, "Stand-in"), SUCCESS; }
int cuDeviceGetPCIBusId(char* bus, int size, int gpu) { return snprintf(bus, size, "0000:%dB:00.0", gpu), SUCCESS; }
int cuDeviceGetAttribute(int* value, int attribute, int gpu) { return *value = attribute == 116, SUCCESS; }
