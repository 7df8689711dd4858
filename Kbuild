# SPDX-License-Identifier: GPL-2.0

obj-m := rust_fprof.o
rust_fprof-y := crate.o sys/assumptions.o sys/decoys.o sys/shims.o sys/internals/shims.o
rust_fprof-$(CONFIG_X86_64) += sys/arch/x86_64_trampoline.o

# Hooks call the shims, so the shims must not be hooked.
CFLAGS_REMOVE_sys/shims.o := $(CC_FLAGS_FTRACE)
CFLAGS_REMOVE_sys/internals/shims.o := $(CC_FLAGS_FTRACE)

# As in C, a function that calls no other needs no frame record. The hooks are such.
ifdef CONFIG_ARM64
rustflags-remove-y := -Cforce-frame-pointers=y
rustflags-y += -Zunstable-options -Cforce-frame-pointers=non-leaf
endif

exports = $(shell grep -sw $(1) $(objtree)/Module.symvers)

# Linux 7.2 has it inline, in terms that modules cannot use.
ccflags-y += $(if $(call exports,perf_allow_cpu),-DHAVE_PERF_ALLOW_CPU)

# The patches decide how returns are hooked, unless FPROF_HOOK=fprobe does.
ifneq ($(FPROF_HOOK),)
$(if $(filter-out fprobe,$(FPROF_HOOK)),$(error FPROF_HOOK is '$(FPROF_HOOK)'; it can be fprobe or empty))
$(if $(shell grep -sx CONFIG_FPROBE=y $(objtree)/.config),,$(error FPROF_HOOK=fprobe needs CONFIG_FPROBE))
else ifneq ($(call exports,ftrace_graph_sleep_time),)
rustflags-y += --cfg export_patch
ifneq ($(call exports,fgraph_uses_fast_path),)
rustflags-y += --cfg fast_path_patch
ccflags-y += -DFAST_PATH_PATCH
endif
endif

# rust_fprof.o is the linked module, so the crate's own object needs another name.
$(obj)/crate.o: $(src)/rust_fprof.rs FORCE
	+$(call if_changed_rule,rustc_o_rs)
