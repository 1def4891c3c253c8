// SPDX-License-Identifier: GPL-2.0-only
/* Checks the firmware image, and boots it by the steps in muntin_fw.h. */
#include <drm/drm_print.h>
#include <linux/dma-mapping.h>
#include <linux/firmware.h>
#include <linux/iopoll.h>
#include <linux/pci.h>

#include "muntin_device.h"

#define MUNTIN_BOOT_POLL_US 500

static int muntin_firmware_read_header(struct muntin_device *mdev)
{
	struct muntin_fw_header *header = &mdev->firmware.header;
	const struct firmware *image = mdev->firmware.image;
	struct device *dev = mdev->drm.dev;

	if (image->size < sizeof(*header))
		return dev_err_probe(dev, -ENOEXEC, "%s is truncated: %zu bytes hold no header\n",
				     MUNTIN_FW_NAME, image->size);

	memcpy(header, image->data, sizeof(*header));
	header->version[sizeof(header->version) - 1] = '\0';
	if (header->magic != MUNTIN_FW_MAGIC)
		return dev_err_probe(dev, -ENOEXEC, "%s is not Muntin firmware\n", MUNTIN_FW_NAME);
	if (header->major != MUNTIN_FW_MAJOR)
		return dev_err_probe(dev, -EPROTO,
				     "%s has interface version %u.%u, but the driver needs %u.x\n",
				     MUNTIN_FW_NAME, header->major, header->minor, MUNTIN_FW_MAJOR);
	if (header->size != image->size)
		return dev_err_probe(dev, -ENOEXEC,
				     "%s (interface version %u.%u) is %s: %zu bytes, not %u\n",
				     MUNTIN_FW_NAME, header->major, header->minor,
				     image->size < header->size ? "truncated" : "too long",
				     image->size, header->size);
	if (image->size > pci_resource_len(to_pci_dev(dev), MUNTIN_BAR_FIRMWARE))
		return dev_err_probe(dev, -ENOEXEC, "%s does not fit in the device: %zu bytes\n",
				     MUNTIN_FW_NAME, image->size);
	return 0;
}

static void muntin_firmware_release_image(void *image)
{
	release_firmware(image);
}

static int muntin_firmware_request(struct muntin_device *mdev)
{
	struct device *dev = mdev->drm.dev;
	int ret;

	ret = request_firmware(&mdev->firmware.image, MUNTIN_FW_NAME, dev);
	if (ret)
		return dev_err_probe(dev, ret,
				     "cannot load %s; the driver needs interface version %u.x\n",
				     MUNTIN_FW_NAME, MUNTIN_FW_MAJOR);

	ret = devm_add_action_or_reset(dev, muntin_firmware_release_image,
				       (void *)mdev->firmware.image);
	if (ret)
		return ret;

	return muntin_firmware_read_header(mdev);
}

/* Returns zeroed memory that the firmware sees at @address until unbind, or NULL. */
void *muntin_firmware_share(struct muntin_device *mdev, u64 address, size_t size, bool writable)
{
	dma_addr_t dma;
	void *memory;

	size = ALIGN(size, MUNTIN_PAGE_SIZE);
	memory = dmam_alloc_coherent(mdev->drm.dev, size, &dma, GFP_KERNEL);
	if (!memory || muntin_mmu_map(&mdev->firmware.mmu, address, dma, size, writable))
		return NULL;
	return memory;
}

static void muntin_firmware_release_mmu(void *mmu)
{
	muntin_mmu_fini(mmu);
}

int muntin_firmware_init(struct muntin_device *mdev)
{
	struct muntin_firmware *firmware = &mdev->firmware;
	struct device *dev = mdev->drm.dev;
	struct muntin_boot *boot;
	int ret;

	ret = muntin_firmware_request(mdev);
	if (ret)
		return ret;

	firmware->memory =
		devm_ioremap_resource(dev, &to_pci_dev(dev)->resource[MUNTIN_BAR_FIRMWARE]);
	if (IS_ERR(firmware->memory))
		return PTR_ERR(firmware->memory);

	ret = muntin_mmu_init(&firmware->mmu, dev);
	if (ret)
		return ret;

	ret = devm_add_action_or_reset(dev, muntin_firmware_release_mmu, &firmware->mmu);
	if (ret)
		return ret;

	boot = muntin_firmware_share(mdev, MUNTIN_FIRMWARE_BOOT_ADDRESS, sizeof(*boot), false);
	if (!boot)
		return -ENOMEM;
	boot->rings = MUNTIN_FIRMWARE_RINGS_ADDRESS;
	boot->log = MUNTIN_FIRMWARE_LOG_ADDRESS;

	return muntin_fwlog_init(mdev);
}

/* An access is slow whatever its size, so copy whole words. */
static void muntin_firmware_copy(struct muntin_firmware *firmware)
{
	size_t words = firmware->image->size / sizeof(u64);
	size_t done = words * sizeof(u64);

	__iowrite64_copy(firmware->memory, firmware->image->data, words);
	memcpy_toio(firmware->memory + done, firmware->image->data + done,
		    firmware->image->size - done);
}

/* The cores are in reset before, and also after a failure. */
int muntin_firmware_boot(struct muntin_device *mdev)
{
	u64 timeout_us = (u64)muntin_reset_hang_timeout_ms() * USEC_PER_MSEC;
	struct muntin_firmware *firmware = &mdev->firmware;
	u64 status;
	int ret;

	lockdep_assert_held(&mdev->state_lock);

	muntin_fwlog_rewind(mdev);
	muntin_firmware_copy(firmware);
	muntin_write(mdev, MUNTIN_REG_MGMT_CONTEXT, firmware->mmu.context);
	muntin_write(mdev, MUNTIN_REG_BOOT_ARG, MUNTIN_FIRMWARE_BOOT_ADDRESS);

	mutex_lock(&mdev->run_lock);
	muntin_write(mdev, MUNTIN_REG_CONTROL, MUNTIN_CONTROL_RUN);
	firmware->cores_running = true;
	mutex_unlock(&mdev->run_lock);

	ret = read_poll_timeout(muntin_read, status, status != MUNTIN_FW_BOOTING,
				MUNTIN_BOOT_POLL_US, timeout_us, false, mdev, MUNTIN_REG_FW_STATUS);
	if (status == MUNTIN_FW_READY)
		return 0;

	muntin_firmware_stop(mdev);
	drm_err(&mdev->drm, "%s (%s) %s while booting\n", MUNTIN_FW_NAME, firmware->header.version,
		ret ? "hung" : "died");
	muntin_fwlog_print_last_line(mdev);
	return ret ?: -EIO;
}

/* DMA has stopped on return, and the log is read to its end. */
void muntin_firmware_stop(struct muntin_device *mdev)
{
	guard(mutex)(&mdev->run_lock);
	if (!mdev->firmware.cores_running)
		return;

	muntin_write_and_wait(mdev, MUNTIN_REG_CONTROL, 0);
	mdev->firmware.cores_running = false;

	spin_lock_irq(&mdev->lock);
	muntin_fwlog_read(mdev);
	spin_unlock_irq(&mdev->lock);
}

/* Reads the log, and asks for a reset if the firmware is unwell. */
void muntin_firmware_check(struct muntin_device *mdev)
{
	lockdep_assert_held(&mdev->lock);

	if (mdev->state != MUNTIN_STATE_RUNNING)
		return;

	if (!muntin_fwlog_read(mdev))
		muntin_reset_request(mdev, MUNTIN_DUMP_BAD_LOG);
	if (muntin_read(mdev, MUNTIN_REG_FW_STATUS) != MUNTIN_FW_READY)
		muntin_reset_request(mdev, MUNTIN_DUMP_FIRMWARE_DEAD);
}

/* Cores in reset have no translations, and may have no power. */
void muntin_firmware_flush_mmu(struct muntin_device *mdev)
{
	guard(mutex)(&mdev->run_lock);
	if (mdev->firmware.cores_running)
		muntin_write_and_wait(mdev, MUNTIN_REG_MMU_FLUSH, 1);
}
