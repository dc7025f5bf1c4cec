#include "shapes.h"

extern "C" __global__ void area(float* areas, const Shape* shapes, Batch batch) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= batch.len) return;
    float area = 0;
    if (auto* circle = shapes[i].as_Circle()) area = 3.14159265f * circle->radius * circle->radius;
    if (auto* rect = shapes[i].as_Rect()) area = rect->size.x * rect->size.y;
    if (auto* limit = batch.limit.as_Some()) area = fminf(area, limit->_0);
    areas[i] = area;
}
