// SPDX-License-Identifier: MIT

//! Call frame instructions of arm64 code that signs its return addresses.
//!
//! framehop gives up on an entry at `DW_CFA_AARCH64_negate_ra_state`, which Debian has in nearly
//! all. It says nothing that we need, since every return address has its signature taken off.

use gimli::constants::*;

/// Turns that instruction into `DW_CFA_nop`, up to the first one that has an expression.
pub fn remove(mut program: &mut [u8]) {
    while let Some((opcode, operands)) = program.split_first_mut() {
        if DwCfa(*opcode) == DW_CFA_AARCH64_negate_ra_state {
            *opcode = DW_CFA_nop.0;
        }
        let rest = operand_bytes(*opcode, operands).and_then(|length| operands.get_mut(length..));
        program = rest.unwrap_or_default();
    }
}

fn operand_bytes(opcode: u8, operands: &[u8]) -> Option<usize> {
    let numbers = |count: usize| {
        let mut ends = (1..).zip(operands).filter(|(_, byte)| **byte < 0x80);
        Some(ends.nth(count - 1)?.0)
    };
    // Three instructions have an operand in the low six bits.
    #[allow(non_upper_case_globals)]
    match DwCfa(if opcode >= 0x40 {
        opcode & 0xc0
    } else {
        opcode
    }) {
        DW_CFA_advance_loc | DW_CFA_restore | DW_CFA_nop => Some(0),
        DW_CFA_remember_state | DW_CFA_restore_state => Some(0),
        DW_CFA_advance_loc1 => Some(1),
        DW_CFA_advance_loc2 => Some(2),
        DW_CFA_advance_loc4 => Some(4),
        DW_CFA_offset | DW_CFA_restore_extended | DW_CFA_undefined | DW_CFA_same_value => {
            numbers(1)
        }
        DW_CFA_def_cfa_register | DW_CFA_def_cfa_offset | DW_CFA_def_cfa_offset_sf => numbers(1),
        DW_CFA_GNU_args_size => numbers(1),
        DW_CFA_offset_extended | DW_CFA_offset_extended_sf | DW_CFA_register => numbers(2),
        DW_CFA_def_cfa | DW_CFA_def_cfa_sf | DW_CFA_val_offset | DW_CFA_val_offset_sf => numbers(2),
        _ => None,
    }
}
