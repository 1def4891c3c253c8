// SPDX-License-Identifier: MIT
/* Stands in for a user's own driver: it takes no device, and warns with its parameter. */
#include <linux/module.h>

static char *word = "";
module_param(word, charp, 0);

static int __init warn_at_load(void)
{
	WARN(1, "the word is %s\n", word);
	return 0;
}
module_init(warn_at_load);

MODULE_DESCRIPTION("A driver that warns");
MODULE_LICENSE("Dual MIT/GPL");
