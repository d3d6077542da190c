/* Loads Go as a library, and runs it on a thread that Go did not start. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

int main(void)
{
	void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
	void (*run)(void) = library ? dlsym(library, "RunScene") : NULL;

	if (run)
		run();
	return 1;
}
