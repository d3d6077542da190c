/* empty_hooks TRACEPOINT...: attaches a program that does nothing to each that the kernel has. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };

	for (int i = 1; i < argc; i++) {
		int id = libbpf_find_vmlinux_btf_id(argv[i], BPF_TRACE_RAW_TP);
		LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
			    .attach_btf_id = id);

		if (id > 0 &&
		    bpf_raw_tracepoint_open(NULL, bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL",
								return_zero, 2, &options)) < 0)
			err(1, "%s", argv[i]);
	}
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
}
