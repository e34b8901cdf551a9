/* The types that every exported kernel takes. This file is C, and is copied into each header. */
#ifndef PAVO_INTERFACE_H
#define PAVO_INTERFACE_H

#include <stdint.h>

/* Memory on the GPU. Strides count elements. If all are 0, the tensor is contiguous. */
struct PavoTensor {
  const void* data;
  int rank;
  int64_t shape[12];
  int64_t strides[12];
};

/* Where a launch goes. All zeros, or a null pointer to this, mean GPU 0 and its default stream. */
struct PavoLaunch {
  int device;
  void* stream;
  /* Only a program needs scratch: memory on the GPU, which it overwrites. */
  void* scratch;
  int64_t scratch_bytes;
  /* Set by a call whose tensors pass the guards, even if it fails for want of scratch. */
  int64_t scratch_needed;
};

/* Private to the headers. */
struct PavoScalar {
  int64_t integer;
  double real;
};

#endif
