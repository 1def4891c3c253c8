// SPDX-License-Identifier: MIT
/*
 * Routes the client's accesses to configuration space or to the device model,
 * and applies what configuration space decides: reset, power and bus mastering.
 *
 * The client emulates the MSI-X table and its masks, as QEMU does for real
 * devices too. Here a vector is only an eventfd.
 */
#include "function.h"

#include <errno.h>
#include <linux/vfio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

void function_raise_irq(struct function *function, unsigned int irq)
{
	pthread_mutex_lock(&function->irq_lock);
	if (function->irq_fds[irq] >= 0)
		eventfd_write(function->irq_fds[irq], 1);
	pthread_mutex_unlock(&function->irq_lock);
}

void function_route_irq(struct function *function, unsigned int irq, int fd)
{
	pthread_mutex_lock(&function->irq_lock);
	if (function->irq_fds[irq] >= 0)
		close(function->irq_fds[irq]);
	function->irq_fds[irq] = fd;
	pthread_mutex_unlock(&function->irq_lock);
}

static void device_interrupt(void *opaque, unsigned int irq)
{
	function_raise_irq(opaque, irq);
}

bool function_init(struct function *function, const struct muntin_device_config *config,
		   char *error, size_t error_size)
{
	struct muntin_device_config wired = *config;

	*function = (struct function){ .irq_lock = PTHREAD_MUTEX_INITIALIZER };
	for (unsigned int irq = 0; irq < MUNTIN_NR_IRQS; irq++)
		function->irq_fds[irq] = -1;
	config_reset(&function->config);

	wired.interrupt = device_interrupt;
	wired.opaque = function;
	function->device = muntin_device_create(&wired, error, error_size);
	function->dma.device = function->device;
	return function->device;
}

void function_destroy(struct function *function)
{
	muntin_device_destroy(function->device);
}

void function_reset(struct function *function)
{
	config_reset(&function->config);
	muntin_device_reset(function->device);
	dma_enable(&function->dma, false);
}

void function_detach(struct function *function)
{
	function_reset(function);
	dma_unmap(&function->dma, 0, UINT64_MAX);
	for (unsigned int irq = 0; irq < MUNTIN_NR_IRQS; irq++)
		function_route_irq(function, irq, -1);
}

uint64_t function_region_size(unsigned int region)
{
	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		return PCI_CFG_SPACE_EXP_SIZE;
	return config_bar_size(region);
}

static bool inside_region(unsigned int region, uint64_t offset, size_t size)
{
	uint64_t limit = function_region_size(region);

	return offset < limit && size <= limit - offset;
}

int function_read(struct function *function, unsigned int region, uint64_t offset, void *data,
		  size_t size)
{
	if (!inside_region(region, offset, size))
		return -EINVAL;

	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		memcpy(data, function->config.bytes + offset, size);
	else if (!config_powered(&function->config))
		memset(data, 0xff, size); /* what a bus returns when nobody answers */
	else if (region == MUNTIN_BAR_MSIX)
		memset(data, 0, size);
	else
		return muntin_device_read(function->device, region, offset, data, size);
	return 0;
}

int function_write(struct function *function, unsigned int region, uint64_t offset,
		   const void *data, size_t size)
{
	if (!inside_region(region, offset, size))
		return -EINVAL;

	if (region == VFIO_PCI_CONFIG_REGION_INDEX) {
		if (config_write(&function->config, offset, data, size))
			muntin_device_reset(function->device);
		return dma_enable(&function->dma, config_bus_master(&function->config));
	}
	if (!config_powered(&function->config) || region == MUNTIN_BAR_MSIX)
		return 0;
	return muntin_device_write(function->device, region, offset, data, size);
}
