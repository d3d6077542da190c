/* The table that a report on a whole machine opens with. */
#include "output/text_services.h"

#include "common/text.h"

#define MOST_SERVICES 10
#define NAME_COLUMNS 30
#define LEAST_BUSY_NS NS_PER_MS

static void put_row(struct page *page, enum ink ink, const char *name, const char *const cells[5])
{
	g_autofree char *label = text_elided(name, NAME_COLUMNS);

	page_add_whole(page, ink, "", "  %s%*s %7s %6s %9s %9s  %s", label,
		       (int)(NAME_COLUMNS - text_width(label)), "", cells[0], cells[1], cells[2],
		       cells[3], cells[4]);
	page_end_line(page);
}

static const char *kept(struct figure figure)
{
	return intern(figure.text);
}

static const char *worst_finding(const struct analysis *analysis, const struct service *service)
{
	const struct finding *worst =
		service->worst ? analysis->findings->pdata[service->worst - 1] : NULL;

	if (service->on_cpu_ns > service->runqueue_ns + service->blocked_ns)
		return class_name(CLASS_ON_CPU);
	return worst && worst->significant ? class_name(worst->cause->class) : "-";
}

void text_put_services(struct page *page, const struct analysis *analysis)
{
	u64 on_cpu_ns = analysis->totals.state_ns[STATE_ON_CPU];
	u32 cpus = analysis->profile->cpus;
	guint shown = 0;

	page_add(page, INK_PLAIN, "  %s of the machine is in use: %.1f of %u CPU%s.",
		 text_percent(machine_share(analysis, on_cpu_ns)).text,
		 machine_share(analysis, on_cpu_ns) * cpus, cpus, text_plural(cpus));
	page_end_line(page);
	page_end_line(page);
	put_row(page, INK_BOLD, "service",
		(const char *[]){ "threads", "CPUs", "runqueue", "blocked", "mostly" });
	for_each_pointer(struct service, service, analysis->services) {
		if (shown == MOST_SERVICES || service_busy_ns(service) < LEAST_BUSY_NS)
			break;
		put_row(page, INK_PLAIN, service->name,
			(const char *[]){
				kept(text_count(service->threads)),
				kept(text_percent(machine_share(analysis, service->on_cpu_ns))),
				kept(text_duration(service->runqueue_ns)),
				kept(text_duration(service->blocked_ns)),
				worst_finding(analysis, service) });
		shown++;
	}
	page_add(page, INK_FAINT, "  Times are thread-seconds, without idle waits.");
	if (shown < analysis->services->len)
		page_add(page, INK_FAINT, " %s quieter: see --format json.",
			 text_count(analysis->services->len - shown).text);
	page_end_line(page);
	page_end_line(page);
}
