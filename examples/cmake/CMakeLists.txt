# An ordinary project. The types come from how it is configured:
#
#     cmake -B build "-DCMAKE_CUDA_COMPILER_LAUNCHER=device-repr;nvcc"
#     cmake --build build
#     device-repr show build/libscale.a

cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
project(scale LANGUAGES CUDA)

add_library(scale STATIC scale.cu)
