/* SPDX-License-Identifier: MIT */
/* Buffers and fences that pass between clients, devices and other drivers. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

/* Large enough to stand out in the machine's count of shared memory. */
#define BIG_KIB 8192

static void assert_device_reads(struct client *client, const struct buffer *buffer, uint64_t word)
{
	client->data.words[0] = 0;
	assert_runs(client, copy_job(client, word_at(client, 0), buffer->address, 8));
	assert_int_equal(client->data.words[0], word);
}

/* Three clients hold one buffer, and let go of it in the given order. */
static void share_and_close(struct client *clients[3], const int order[3])
{
	uint64_t before = shared_memory_kib();
	struct buffer views[3];
	int dma_buf;

	views[0] = buffer_create(clients[0], BIG_KIB * 1024, 0);
	dma_buf = buffer_export(clients[0], &views[0]);
	views[0].words[0] = 42;
	views[1] = buffer_import(clients[1], dma_buf);
	views[2] = buffer_import(clients[2], dma_buf);
	close(dma_buf);
	for (int i = 0; i < 3; i++) {
		assert_true(shared_memory_kib() > before + BIG_KIB / 2);
		for (int left = i; left < 3; left++)
			assert_device_reads(clients[order[left]], &views[order[left]], 42);
		buffer_destroy(clients[order[i]], &views[order[i]]);
	}
	wait_until(shared_memory_kib() < before + BIG_KIB / 2);
}

static void test_two_imports_closed_in_any_order(void **state)
{
	struct client *clients[] = { *state, client_open(0), client_open(1) };

	share_and_close(clients, (int[]){ 0, 1, 2 });
	share_and_close(clients, (int[]){ 0, 2, 1 });
	share_and_close(clients, (int[]){ 2, 1, 0 });
}

/* More than the seven overlapping mappings that DMA API debugging can count. */
static void test_many_clients_share_a_buffer(void **state)
{
	struct client *owner = *state, *clients[12];
	int dma_buf = buffer_export(owner, &owner->data);
	struct buffer views[COUNT(clients)];

	owner->data.words[0] = 42;
	for (size_t i = 0; i < COUNT(clients); i++) {
		clients[i] = client_open(0);
		views[i] = buffer_import(clients[i], dma_buf);
	}
	close(dma_buf);
	client_close(owner);
	for (size_t i = 0; i < COUNT(clients); i++) {
		assert_device_reads(clients[i], &views[i], 42);
		buffer_destroy(clients[i], &views[i]);
	}
}

static void test_second_import_gives_the_same_handle(void **state)
{
	struct client *client = *state;
	int dma_buf = buffer_export(client, &client->data);

	client->data.words[0] = 42;
	for (int device = 0; device < 2; device++) {
		struct client *other = client_open(device);
		struct buffer first = buffer_import(other, dma_buf);
		struct buffer second = buffer_import(other, dma_buf);

		assert_int_equal(second.handle, first.handle);
		assert_int_equal(second.address, first.address);
		buffer_close(other, &first);
		second = buffer_import(other, dma_buf);
		assert_device_reads(other, &second, 42);
	}
	close(dma_buf);
}

static void test_read_only_holds_for_importers(void **state)
{
	struct buffer weights = buffer_create(*state, PAGE, DRM_MUNTIN_BO_READ_ONLY);
	int dma_buf = buffer_export(*state, &weights);

	for (int device = 0; device < 2; device++) {
		struct client *other = client_open(device);
		struct buffer view = buffer_import(other, dma_buf);

		assert_ends(submit(other, copy_job(other, view.address, word_at(other, 0), 8)),
			    PAGE_PROTECTED);
	}
	close(dma_buf);
}

static void test_dma_buf_maps_at_an_offset(void **state)
{
	const size_t page = getpagesize();
	struct buffer buffer = buffer_create(*state, 2 * page, 0);
	int dma_buf = buffer_export(*state, &buffer);
	void *second = mmap(NULL, page, PROT_READ, MAP_SHARED, dma_buf, (off_t)page);

	assert_ptr_not_equal(second, MAP_FAILED);
	assert_ptr_equal(mmap(NULL, 2 * page, PROT_READ, MAP_SHARED, dma_buf, (off_t)page),
			 MAP_FAILED);
	close(dma_buf);
	buffer_fill(&buffer, 1);
	assert_memory_equal(second, (char *)buffer.words + page, page);
	munmap(second, page);
}

static void test_import_from_another_driver(void **state)
{
	struct client *client = *state;
	int udmabuf = open("/dev/udmabuf", O_RDWR);
	int memory = memfd_create("tensor", MFD_ALLOW_SEALING);
	struct udmabuf_create create = { .memfd = memory, .size = DATA_SIZE };
	struct buffer view;
	uint64_t word;
	int dma_buf;

	assert_true(udmabuf >= 0);
	assert_int_equal(ftruncate(memory, DATA_SIZE), 0);
	assert_int_equal(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	dma_buf = ioctl(udmabuf, UDMABUF_CREATE, &create);
	view = buffer_import(client, dma_buf);
	close(dma_buf);
	close(udmabuf);

	buffer_fill(&client->data, 1);
	assert_runs(client, copy_job(client, view.address, word_at(client, 0), DATA_SIZE));
	assert_int_equal(pread(memory, &word, sizeof(word), 3 * PAGE), sizeof(word));
	assert_int_equal(word, client->data.words[3 * PAGE / sizeof(word)]);
	close(memory);
}

static void test_fence_orders_two_devices(void **state)
{
	struct client *producer = *state, *consumer = client_open(1), *bystander = client_open(1);
	struct job blocker = blocker_start(producer);
	struct job produce = submit(producer, increment_job(producer, 0)), consume;
	int dma_buf = buffer_export(producer, &producer->data);
	int syncobj = syncobj_export(producer, produce.syncobj);
	struct buffer view = buffer_import(consumer, dma_buf);

	consume = submit_with(consumer, copy_job(consumer, word_at(consumer, 0), view.address, 8),
			      (struct options){ .after = syncobj_import(consumer, syncobj) });
	close(dma_buf);
	close(syncobj);

	/* The second device is free, and the consumer still waits. */
	assert_works(bystander);
	assert_int_equal(queue_state(consumer, consumer->queue).completed, 0);
	blocker_stop(blocker);
	assert_ends(consume, OK);
	assert_int_equal(consumer->data.words[0], 1);
}

static void test_reset_of_one_device_spares_the_other(void **state)
{
	struct job blocker = blocker_start(client_open(1));
	uint64_t resets = device_figure(1, "resets:");

	device_reset(0);
	assert_works(*state);
	blocker_stop(blocker);
	assert_int_equal(device_figure(1, "resets:"), resets);
}

int run_sharing_tests(void)
{
	const struct CMUnitTest sharing[] = {
		TEST(test_two_imports_closed_in_any_order),
		TEST(test_many_clients_share_a_buffer),
		TEST(test_second_import_gives_the_same_handle),
		TEST(test_read_only_holds_for_importers),
		TEST(test_dma_buf_maps_at_an_offset),
		TEST(test_import_from_another_driver),
		TEST(test_fence_orders_two_devices),
		TEST(test_reset_of_one_device_spares_the_other),
	};

	return cmocka_run_group_tests(sharing, NULL, NULL);
}
