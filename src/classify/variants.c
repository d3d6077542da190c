#include "classify/variants.h"

#include "common/text.h"

#define MOST_GROUPS 256
#define MOST_VARIANTS 64
#define MOST_HOLDERS 4096
#define MOST_HOLDER_PIDS 8

struct site_names {
	GHashTable *groups; /* each with its set of resources */
	GHashTable *wakers;
};

static GHashTable *new_set(void)
{
	return g_hash_table_new(g_str_hash, g_str_equal);
}

static struct site_names *names_at(const struct cause *cause)
{
	static GHashTable *by_class[CLASS_COUNT];
	GHashTable **sites = &by_class[cause->class];
	/* Waiting for a CPU is one finding wherever it strikes. */
	const struct frame *site =
		class_state(cause->class) == STATE_BLOCKED ? stack_site(cause->stack) : NULL;
	struct site_names *names;

	*sites = *sites ?: g_hash_table_new(NULL, NULL);
	names = g_hash_table_lookup(*sites, site);
	if (!names) {
		names = g_new(struct site_names, 1);
		*names = (struct site_names){ new_set(), new_set() };
		g_hash_table_insert(*sites, (void *)site, names);
	}
	return names;
}

/* The interned `name` if the set has it or has room for it, else NULL. */
static const char *admit(GHashTable *set, const char *name, guint most)
{
	void *known = NULL;

	if (g_hash_table_lookup_extended(set, name, &known, NULL) || g_hash_table_size(set) >= most)
		return known;
	name = intern(name);
	g_hash_table_insert(set, (void *)name, NULL);
	return name;
}

void variants_name(struct cause *cause, const char *resource, const char *group)
{
	GHashTable *groups = names_at(cause)->groups, *resources;
	bool is_holder = cause->class == CLASS_RUNQUEUE;

	cause->group = admit(groups, group, is_holder ? MOST_HOLDERS : MOST_GROUPS);
	if (!cause->group) {
		cause->resource = cause->group = intern("one of many others");
		return;
	}
	resources = g_hash_table_lookup(groups, cause->group);
	if (!resources)
		g_hash_table_insert(groups, (void *)cause->group, resources = new_set());
	cause->resource = admit(resources, resource, is_holder ? MOST_HOLDER_PIDS : MOST_VARIANTS)
				  ?: text_interned("%s (various)", cause->group);
}

const char *variants_waker(const struct cause *cause, const char *waker)
{
	return admit(names_at(cause)->wakers, waker, MOST_VARIANTS) ?: intern("one of many others");
}
