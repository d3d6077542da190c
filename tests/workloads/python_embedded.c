/* Runs the shared libpython named first, after taking more pthread keys than glibc's first block.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define KEYS_TAKEN 40

int main(int argc, char **argv)
{
	int (*run)(int argc, char **argv);
	pthread_key_t key;
	void *library;

	for (int i = 0; i < KEYS_TAKEN; i++)
		if (pthread_key_create(&key, NULL) || pthread_setspecific(key, &key))
			return 1;
	library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	run = dlsym(library, "Py_BytesMain");
	return run(argc - 2, argv + 2);
}
