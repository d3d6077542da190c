/* A C extension for any CPython: it declares the little of the stable ABI that it uses. */
#include <stddef.h>

#define ONE_ARGUMENT 8 /* METH_O */
#define ABI_VERSION 3

struct method {
	const char *name;
	void *(*function)(void *module, void *argument);
	int flags;
	const char *documentation;
};

struct module_definition {
	long references;
	void *head[4];
	const char *name, *documentation;
	long size;
	struct method *methods;
	void *hooks[4];
};

void *PyModule_Create2(struct module_definition *definition, int version);
void *PyObject_CallObject(void *callable, void *arguments);
void *PyInit_python_extension(void);

static void *call_through(void *module, void *callable)
{
	void *volatile result = PyObject_CallObject(callable, NULL); /* not a tail call */

	(void)module;
	return result;
}

void *PyInit_python_extension(void)
{
	static struct method methods[] = { { "call", call_through, ONE_ARGUMENT, NULL }, { 0 } };
	static struct module_definition definition = {
		.references = 1, .name = "python_extension", .size = -1, .methods = methods
	};

	return PyModule_Create2(&definition, ABI_VERSION);
}
