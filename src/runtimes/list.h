/* The runtimes that offcpu reads. A row names NAME_runtime, NAME_begin and NAME_step. */
#pragma once

#define FOR_EACH_RUNTIME(ROW) ROW(python) ROW(go) ROW(lua) ROW(perl)

#define RUNTIME_ID(name) RUNTIME_##name,
enum runtime_id {
	RUNTIME_NONE,
	FOR_EACH_RUNTIME(RUNTIME_ID) RUNTIME_COUNT
};
