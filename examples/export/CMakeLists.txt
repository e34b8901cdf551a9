cmake_minimum_required(VERSION 3.25)
project(ExportedGemm LANGUAGES CXX)

find_package(Pavo REQUIRED)
pavo_export(gemm ../kernels/gemm_hopper.py --name gemm)

# The example itself allocates memory through the driver.
find_path(DRIVER_HEADERS cuda.h PATHS /usr/local/cuda/include REQUIRED)
find_library(DRIVER NAMES cuda libcuda.so.1 PATHS /usr/local/cuda/lib64/stubs REQUIRED)

add_executable(multiply multiply.cpp)
target_compile_features(multiply PRIVATE cxx_std_20)
target_include_directories(multiply SYSTEM PRIVATE ${DRIVER_HEADERS})
target_link_libraries(multiply PRIVATE gemm ${DRIVER})
