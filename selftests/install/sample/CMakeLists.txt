# SPDX-License-Identifier: GPL-2.0
cmake_minimum_required(VERSION 3.21)
project(app C)

find_package(xcap 0.1 REQUIRED)
add_executable(app app.c)
xcap_instrument(app)
target_link_libraries(app xcap::xcap)
