/* Every walker in list.h, for both BPF and user space. */
#pragma once

#include "runtimes/go_walk.h"
#include "runtimes/lua_walk.h"
#include "runtimes/perl_walk.h"
#include "runtimes/python_walk.h"
#include "runtimes/walk.h"
