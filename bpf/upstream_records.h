/* What the hooks on sockets share with user space. */
#pragma once

#include "bpf/records.h"

#define MAX_CONNECTIONS 32768
#define MAX_PEERS 2048
#define MAX_UPSTREAM_SUMS 8192

enum upstream_event {
	UPSTREAM_REQUEST,
	UPSTREAM_CONNECT,
	UPSTREAM_ONE_WAY, /* what had been given as a request was part of a stream */
	UPSTREAM_PENDING, /* all that were outstanding at a sweep, however young; no fresh time */
	/* These two have no peer: a sweep gives them of the process itself. */
	UPSTREAM_LISTENER,
	UPSTREAM_CLIENT, /* it has sent a request, and has had no answer */
};

enum upstream_flag {
	UPSTREAM_OPEN = 1 << 0,	     /* it was outstanding at a sweep */
	UPSTREAM_ABANDONED = 1 << 1, /* the connection ended first */
	UPSTREAM_CLIPPED = 1 << 2,   /* it was sent before the window */
	UPSTREAM_DOUBTFUL = 1 << 3,  /* it may be an acknowledgement, which expects nothing */
	UPSTREAM_FROM_LOOP = 1 << 4, /* an event loop sent it */
	UPSTREAM_STREAMING = 1 << 5, /* sends go on, and nothing comes back */
};

/* Waits of one process for one peer, of about one length. */
struct upstream_key {
	__u64 peer;
	__u32 pid;
	__u16 bucket;
	__u8 event, flags;
};

struct upstream_sum {
	struct upstream_key key;
	__u64 count, length_ns, max_ns;
	__u64 fresh_ns; /* the part of length_ns that no sweep has given before */
	__u64 thread;	/* one of the senders */
};

/* A socket that a traced thread has used, by its inode number. */
struct connection {
	__u64 peer;    /* a hash of its address; 0 if the socket is no upstream */
	__u64 sent_at; /* the last send of the request outstanding; 0 if there is none */
	__u64 first_sent_at, given_until, arrived_at;
	__u32 pid, thread;
	__u32 segments_in;    /* TCP's count of them, at the last send */
	__u32 answered_until; /* TCP's position in what is sent, at the last arrival */
	__u8 event, flags;
	__u8 is_tcp;
	__u8 expects_replies; /* a datagram socket does so only once it has had one, or for DNS */
	__u8 early_arrivals;  /* how many more may be part of a TLS handshake */
};

/* What user space sets for a sweep over the targets' descriptors. */
struct sweep_controls {
	__u64 now, sent_before; /* younger requests are left to end by themselves */
	__u64 tick_ns;		/* of the kernel's jiffies */
	__u32 is_first;
	__u32 connections; /* the sweep counts those that it finds in the table */
	__u32 side;	   /* which of the two tables of sums is being filled */
};
