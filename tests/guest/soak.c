/* SPDX-License-Identifier: MIT */
/*
 * Eight processes run checked jobs while their parent injects faults and kills them:
 *
 *	muntin vm -- build/tests/guest/soak [JOBS FAULTS]
 *
 * Each job increments a word of its own and copies a random block, so a wrong result
 * shows, and so does a job that ran twice. At the end the module must unload, which
 * it cannot while a fence, a queue or a buffer is left.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/machine.h"
#include "support/program.h"

#define NR_CLIENTS 8
#define MAX_BATCH 24 /* more than a ring holds */
#define BLOCK_WORDS 32
#define HANG_MS 1000

/* Words of each client's counts. */
enum {
	NR_RIGHT,
	NR_FAILED,
	NR_CANCELLED,
	NR_COUNTS
};

static const struct fault {
	const char *text; /* NULL kills a client */
	unsigned int nr_victims; /* jobs that it may fail */
} faults[] = {
	{ "hang", 1 },
	{ "wedge", 1 },
	{ "hang,failed-boot", 1 },
	{ "spin", 0 },
	{ "lost-irq", 0 },
	{ "spurious-irq", 0 },
	{ "dma-error", 1 },
	{ "corrupt-completion", 1 },
	{ "corrupt-index", 0 },
	{ "corrupt-log", 0 },
	{ "dead-firmware", 0 },
	{ NULL, 0 },
	{ NULL, 0 },
	{ NULL, 0 },
	{ NULL, 0 },
};

static struct worker {
	pid_t pid;
	uint32_t latest; /* the parent's syncobj, which has the fence of the worker's latest batch */
	volatile uint64_t *counts;
} workers[NR_CLIENTS];

static unsigned long nr_jobs = 100000, nr_faults = 200;
static volatile uint64_t *stop;

static void check_job(struct job job, const struct buffer *source, size_t slot,
		      volatile uint64_t *counts)
{
	const uint64_t *words = job.client->data.words;
	uint32_t status = finish(job).status;

	if (status == MUNTIN_STATUS_OK) {
		assert_int_equal(words[slot], 1);
		assert_memory_equal(&words[(slot + 1) * BLOCK_WORDS],
				    &source->words[slot * BLOCK_WORDS],
				    BLOCK_WORDS * sizeof(*words));
		counts[NR_RIGHT]++;
	} else if (status == MUNTIN_STATUS_CANCELED) {
		assert_int_equal(words[slot], 0);
		assert_int_equal(queue_state(job.client, job.queue).banned,
				 MUNTIN_STATUS_DEVICE_HUNG);
		counts[NR_CANCELLED]++;
	} else {
		assert_true(status == MUNTIN_STATUS_DEVICE_HUNG ||
			    status == MUNTIN_STATUS_RESULT_LOST ||
			    status == MUNTIN_STATUS_BUS_ERROR);
		assert_in_range(words[slot], 0, 1);
		counts[NR_FAILED]++;
	}
}

/* The source's handle is closed while the jobs are pending. */
static void run_batch(struct client *client, const uint32_t *syncobjs, size_t count,
		      volatile uint64_t *counts)
{
	const size_t block = BLOCK_WORDS * sizeof(uint64_t);
	struct buffer source = buffer_create(client, MAX_BATCH * block, DRM_MUNTIN_BO_READ_ONLY);
	struct job jobs[MAX_BATCH];
	size_t accepted;

	buffer_fill(&source, random());
	client->commands_used = 0;
	for (accepted = 0; accepted < count; accepted++) {
		struct options options = { .buffer = source.handle,
					   .syncobj = syncobjs[count - 1 - accepted] };
		struct program program = program_begin(client);
		int error;

		client->data.words[accepted] = 0;
		emit_increment(&program, word_at(client, accepted));
		emit_copy(&program, client->data.address + (accepted + 1) * block,
			  source.address + accepted * block, block);
		error = try_submit(client, program_end(&program), options, &jobs[accepted]);
		if (error == -ECANCELED)
			break;
		assert_int_equal(error, 0);
	}
	buffer_close(client, &source);
	for (size_t slot = 0; slot < accepted; slot++)
		check_job(jobs[slot], &source, slot, counts);
	buffer_unmap(&source);
}

static _Noreturn void work(struct worker *worker, int latest)
{
	struct client *client = client_open(0);
	uint32_t syncobjs[MAX_BATCH] = { syncobj_import(client, latest) };

	for (size_t i = 1; i < MAX_BATCH; i++)
		syncobjs[i] = syncobj_create(client);
	while (!*stop) {
		run_batch(client, syncobjs, 1 + random() % MAX_BATCH, worker->counts);
		if (queue_state(client, client->queue).banned || random() % 16 == 0) {
			queue_destroy(client, client->queue);
			client->queue = queue_create(client, random() % MUNTIN_NR_PRIORITIES);
		}
	}
	_exit(0);
}

static void start_worker(struct client *parent, struct worker *worker)
{
	int latest = syncobj_export(parent, worker->latest);
	unsigned int seed = random();

	worker->pid = child_fork();
	if (!worker->pid) {
		srandom(seed);
		work(worker, latest);
	}
	close(latest);
}

static uint64_t total(int count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < NR_CLIENTS; i++)
		sum += workers[i].counts[count];
	return sum;
}

/* A worker that ends early has failed a check. */
static void wait_for_jobs(uint64_t count)
{
	while (total(NR_RIGHT) < count) {
		assert_int_equal(waitpid(-1, NULL, WNOHANG), 0);
		sleep_ms(20);
	}
}

/* Returns how many jobs it may fail. */
static unsigned int cause_fault(struct client *parent, const struct fault *fault)
{
	struct worker *worker = &workers[random() % NR_CLIENTS];

	if (fault->text) {
		device_inject(0, fault->text);
	} else {
		child_kill(worker->pid);
		syncobj_wait(parent, worker->latest, 0);
		start_worker(parent, worker);
	}
	return fault->nr_victims;
}

static void test_soak(void **state)
{
	uint64_t shared_kib = shared_memory_kib(), nr_victims = 0;
	struct client *parent = client_open(0);

	stop = shared_words();
	set_hang_timeout(HANG_MS);
	for (size_t i = 0; i < NR_CLIENTS; i++) {
		workers[i].counts = shared_words();
		workers[i].latest = submit(parent, empty_job(parent)).syncobj;
		start_worker(parent, &workers[i]);
	}
	for (unsigned long i = 1; i <= nr_faults; i++) {
		wait_for_jobs(i * nr_jobs / (nr_faults + 1));
		nr_victims += cause_fault(parent, &faults[i % COUNT(faults)]);
	}
	wait_for_jobs(nr_jobs);
	*stop = 1;
	for (size_t i = 0; i < NR_CLIENTS; i++)
		child_join(workers[i].pid);

	printf("%d clients, %lu faults and kills, %lu resets: %lu jobs right, %lu failed by a fault, %lu cancelled behind a hang\n",
	       NR_CLIENTS, nr_faults, device_figure(0, "resets:"), total(NR_RIGHT),
	       total(NR_FAILED), total(NR_CANCELLED));
	assert_true(total(NR_FAILED) <= nr_victims);

	client_close(parent);
	wait_until(device_figure(0, "address-spaces:") == 0);
	assert_int_equal(device_figure(0, "jobs-pending:"), 0);
	/* The pages of counts remain. */
	assert_in_range(shared_memory_kib(), 0,
			shared_kib + (NR_CLIENTS + 1) * getpagesize() / 1024);
	wait_until(try_unload_module() == 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest soak[] = { cmocka_unit_test(test_soak) };

	if (argc == 3) {
		nr_jobs = strtoul(argv[1], NULL, 10);
		nr_faults = strtoul(argv[2], NULL, 10);
	}
	return cmocka_run_group_tests(soak, NULL, NULL);
}
