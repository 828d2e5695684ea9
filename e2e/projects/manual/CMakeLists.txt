cmake_minimum_required(VERSION 3.18)
project(Manual LANGUAGES C CXX)
add_library(parts src/a.c src/a.cpp src/b.c)
add_executable(app main.c)
