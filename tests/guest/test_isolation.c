/* SPDX-License-Identifier: MIT */
/* A job reaches its own client's buffers and nothing else, whatever addresses it names. */
#include "muntin_map.h"
#include "suite.h"

/* A buffer at an address that a new client does not use. */
static struct buffer make_secret(struct client *owner)
{
	struct buffer secret;

	buffer_create(owner, 1 << 20, 0);
	secret = buffer_create(owner, PAGE, 0);
	buffer_fill(&secret, 7);
	assert_runs(owner, copy_job(owner, word_at(owner, 0), secret.address, PAGE));
	return secret;
}

static void assert_unreachable(struct client *client, uint64_t address)
{
	struct muntin_job counted = empty_job(client), traced = empty_job(client);

	counted.counters = traced.trace = address;
	counted.nr_counters = traced.nr_trace = 1;
	assert_ends(submit(client, copy_job(client, word_at(client, 0), address, 8)),
		    PAGE_UNMAPPED);
	assert_ends(submit(client, copy_job(client, address, word_at(client, 0), 8)),
		    PAGE_UNMAPPED);
	assert_ends(submit(client, counted), PAGE_UNMAPPED);
	assert_ends(submit(client, traced), PAGE_UNMAPPED);
	assert_int_equal(client->data.words[0], 0);
}

static void test_other_clients_buffer_is_unreachable(void **state)
{
	struct client *owner = client_open(0);
	struct buffer secret = make_secret(owner);

	assert_unreachable(*state, secret.address);
	assert_memory_equal(secret.words, owner->data.words, PAGE);
}

static void test_same_address_is_other_memory(void **state)
{
	struct client *client = *state, *other = client_open(0);

	assert_int_equal(other->data.address, client->data.address);
	assert_runs(client, increment_job(client, 0));
	assert_int_equal(client->data.words[0], 1);
	assert_int_equal(other->data.words[0], 0);
}

/* These cover the firmware's view of the rings and the log, and the bus addresses of tables. */
static void test_drivers_memory_is_unreachable(void **state)
{
	for (uint64_t address = 1 << 16; address < 1ULL << 32; address *= 2)
		assert_unreachable(*state, address);
	assert_unreachable(*state, 0);
	assert_unreachable(*state, MUNTIN_MAP_REGS);
	assert_unreachable(*state, (1ULL << 32) - PAGE);
	assert_unreachable(*state, (1ULL << MUNTIN_VA_BITS) - PAGE);
	assert_works(*state);
}

static void test_addresses_do_not_wrap(void **state)
{
	struct client *client = *state;

	assert_ends(submit(client,
			   copy_job(client, word_at(client, 0), MUNTIN_MAP_HOST + (1 << 20), 8)),
		    PAGE_UNMAPPED);
	assert_ends(submit(client, copy_job(client, word_at(client, 0), -8, 16)), PAGE_UNMAPPED);
}

/* The source of a copy keeps changing between a good address and a forbidden one. */
static void test_rewriting_commands_gains_nothing(void **state)
{
	struct client *client = *state, *owner = client_open(0);
	struct buffer secret = make_secret(owner);
	struct muntin_job copy = copy_job(client, word_at(client, 0), word_at(client, 1), 8);
	volatile struct muntin_operand *source = program_first_operand(client, copy) + 1;
	unsigned int nr_ran = 0, nr_faulted = 0;

	while (nr_ran < 10 || nr_faulted < 10) {
		struct job job = submit(client, copy);
		uint32_t status;

		while (queue_state(client, job.queue).completed < job.number)
			source->offset ^= secret.address ^ word_at(client, 1);
		source->offset = nr_ran < nr_faulted ? word_at(client, 1) : secret.address;
		status = finish(job).status;
		assert_true(status == MUNTIN_STATUS_OK || status == MUNTIN_STATUS_PAGE_UNMAPPED);
		++*(status ? &nr_faulted : &nr_ran);
		assert_int_equal(client->data.words[0], 0);
	}
}

static void test_other_clients_handles_mean_nothing(void **state)
{
	struct client *client = *state, *owner = client_open(0);
	struct options foreign_buffer = { .buffer = make_secret(owner).handle };
	struct options foreign_queue = { .queue = queue_create(owner, MUNTIN_PRIORITY_NORMAL) };
	struct job job;

	assert_int_equal(try_submit(client, empty_job(client), foreign_buffer, &job), -ENOENT);
	assert_int_equal(try_submit(client, empty_job(client), foreign_queue, &job), -ENOENT);
}

static void test_fresh_buffer_is_zero(void **state)
{
	struct client *client = *state, *earlier = client_open(0);
	struct buffer buffer = buffer_create(earlier, 1 << 20, 0);

	buffer_fill(&buffer, 7);
	buffer_destroy(earlier, &buffer);
	buffer = buffer_create(client, 1 << 20, 0);
	assert_true(is_zero(buffer.words, buffer.size));

	buffer_fill(&client->data, 1);
	assert_runs(client, copy_job(client, word_at(client, 0), buffer.address, DATA_SIZE));
	assert_true(is_zero(client->data.words, DATA_SIZE));
}

/* Copies a page from each core's scratchpad to the client's data. */
static void emit_collect(struct program *program, unsigned int nr_cores)
{
	for (unsigned int core = 0; core < nr_cores; core++) {
		emit_transfer(program, in_scratchpad(STAGING + PAGE, 0),
			      in_scratchpad(STAGING, 1U << core), PAGE);
		emit_transfer(program, in_host(program->client->data.address + core * PAGE),
			      in_scratchpad(STAGING + PAGE, 0), PAGE);
	}
}

static void test_scratchpads_are_zero_after_another_job(void **state)
{
	struct client *client = *state, *earlier = client_open(0);
	unsigned int nr_cores = client_info(client).nr_cores;
	struct buffer secret = make_secret(earlier);
	struct program program = program_begin(earlier);

	emit_transfer(&program, in_scratchpad(STAGING, (1U << nr_cores) - 1),
		      in_host(secret.address), PAGE);
	emit_collect(&program, nr_cores);
	assert_runs(earlier, program_end(&program));
	assert_memory_equal((char *)earlier->data.words + (nr_cores - 1) * PAGE, secret.words,
			    PAGE);

	buffer_fill(&client->data, 1);
	program = program_begin(client);
	emit_collect(&program, nr_cores);
	assert_runs(client, program_end(&program));
	assert_true(is_zero(client->data.words, nr_cores * PAGE));
}

int run_isolation_tests(void)
{
	const struct CMUnitTest isolation[] = {
		TEST(test_other_clients_buffer_is_unreachable),
		TEST(test_same_address_is_other_memory),
		TEST(test_drivers_memory_is_unreachable),
		TEST(test_addresses_do_not_wrap),
		TEST(test_rewriting_commands_gains_nothing),
		TEST(test_other_clients_handles_mean_nothing),
		TEST(test_fresh_buffer_is_zero),
		TEST(test_scratchpads_are_zero_after_another_job),
	};

	return cmocka_run_group_tests(isolation, NULL, NULL);
}
