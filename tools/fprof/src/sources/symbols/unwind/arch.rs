// SPDX-License-Identifier: MIT

//! What differs between processors. Both are always compiled, so that any host can test them.

use super::cfi::Bytes;
use fprof_profile::user_stack::Registers;
use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{Error, FrameAddress, Module, Unwinder};
use gimli::{AArch64, Register, X86_64};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Arch {
    X86_64,
    Arm64,
}

impl Arch {
    pub const NATIVE: Self = match cfg!(target_arch = "aarch64") {
        true => Self::Arm64,
        false => Self::X86_64,
    };

    /// Returns the stack pointer, the frame pointer and the return address, as DWARF numbers them.
    pub fn registers(self) -> [Register; 3] {
        match self {
            Self::X86_64 => [X86_64::RSP, X86_64::RBP, X86_64::RA],
            Self::Arm64 => [AArch64::SP, AArch64::X29, AArch64::X30],
        }
    }

    /// Returns a saved return address without the signature of pointer authentication.
    pub fn code_address(self, saved: u64) -> u64 {
        match self {
            Self::X86_64 => saved,
            Self::Arm64 => address_mask().strip_ptr_auth(saved),
        }
    }

    /// Returns the registers of the caller, for code that has changed none since the call.
    pub fn before_call(
        self,
        from: Registers,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let (ip, sp) = match self {
            Self::X86_64 => (read(from.sp)?, from.sp.checked_add(8)?),
            Self::Arm64 => (self.code_address(from.lr), from.sp),
        };
        Some(Registers { ip, sp, ..from })
    }

    /// Returns the registers of the code that a signal interrupted, from the `rt_sigframe` at `sp`.
    pub fn interrupted(self, sp: u64, read: impl Fn(u64) -> Option<u64>) -> Option<Registers> {
        // Where `uc_mcontext` has its first register, and the places of ours after that.
        let (first, [ip, stack, fp, lr]) = match self {
            Self::X86_64 => (40, [16, 15, 10, 16]),
            Self::Arm64 => (312, [32, 31, 29, 30]),
        };
        let register = |index: u64| read(sp.checked_add(first + 8 * index)?);
        Some(Registers {
            ip: register(ip)?,
            sp: register(stack)?,
            fp: register(fp)?,
            lr: register(lr)?,
        })
    }
}

/// Signatures are in the bits that no address has. Our own stack is at the top of those that do.
fn address_mask() -> PtrAuthMask {
    let local = 0_u8;
    PtrAuthMask::from_max_known_address(std::ptr::from_ref(&local).addr() as u64)
}

/// framehop's unwinder for one file, at the addresses that the file was linked for.
pub enum Stepper {
    X86_64(UnwinderX86_64<Bytes>, CacheX86_64),
    Arm64(UnwinderAarch64<Bytes>, CacheAarch64),
}

impl Stepper {
    pub fn new(arch: Arch, module: Module<Bytes>) -> Self {
        fn with<U: Unwinder + Default>(module: U::Module) -> U {
            let mut unwinder = U::default();
            unwinder.add_module(module);
            unwinder
        }

        match arch {
            Arch::X86_64 => Self::X86_64(with(module), CacheX86_64::new()),
            Arch::Arm64 => Self::Arm64(with(module), CacheAarch64::new()),
        }
    }

    /// Applies the rule at `address`, and returns the caller's registers if there is a caller.
    pub fn step(
        &mut self,
        address: FrameAddress,
        from: Registers,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Result<Option<Registers>, Error> {
        let read = &mut |address| read(address).ok_or(());
        let (ip, sp, fp) = match self {
            Self::X86_64(unwinder, cache) => {
                let mut regs = UnwindRegsX86_64::new(from.ip, from.sp, from.fp);
                let ip = unwinder.unwind_frame(address, &mut regs, cache, read)?;
                (ip, regs.sp(), regs.bp())
            }
            Self::Arm64(unwinder, cache) => {
                let mask = address_mask();
                let mut regs =
                    UnwindRegsAarch64::new_with_ptr_auth_mask(mask, from.lr, from.sp, from.fp);
                let ip = unwinder.unwind_frame(address, &mut regs, cache, read)?;
                (ip.map(|ip| mask.strip_ptr_auth(ip)), regs.sp(), regs.fp())
            }
        };
        Ok(ip.map(|ip| Registers { ip, sp, fp, lr: ip }))
    }
}
