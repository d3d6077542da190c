/* Looks like a LuaJIT built without GC64, and sleeps. */
#include <stdint.h>
#include <unistd.h>

struct narrow_state {
	uint32_t header[4], base, top;
};

int lua_gettop(const struct narrow_state *state)
{
	return (int)((state->top - state->base) / 8);
}

__attribute__((noinline)) int luaJIT_setmode(void)
{
	return usleep(200000) != 0;
}

int main(void)
{
	return luaJIT_setmode();
}
