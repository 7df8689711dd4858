// SPDX-License-Identifier: MIT

//! How a function's parameters and result lie in registers, on x86-64 and arm64.

use crate::model::kept::{Event, Registers, Returns, Value, ARGUMENTS};
use crate::model::{Errno, Symbol};
use btf_rs::{Btf, BtfType, Func, Type};

const REGISTER_BYTES: usize = 8;

/// What a type means for a register.
#[derive(Debug, Eq, PartialEq)]
enum Class {
    Void,
    Bool,
    Integer {
        bytes: usize,
        is_signed: bool,
        /// The constants of an enumeration.
        names: Vec<(u32, String)>,
    },
    Pointer,
    /// One register of something else, such as a `kuid_t`.
    Opaque,
    /// Any other number of registers, so that those after it are anybody's guess.
    Large,
}

impl Class {
    fn of(btf: &Btf, id: u32) -> Option<Self> {
        let integer = |bytes, is_signed, names| match bytes {
            1..=REGISTER_BYTES => Self::Integer {
                bytes,
                is_signed,
                names,
            },
            _ => Self::Large,
        };
        Some(match btf.resolve_type_by_id(id).ok()? {
            Type::Typedef(alias) => Self::of(btf, alias.get_type_id()?)?,
            Type::TypeTag(tagged) => Self::of(btf, tagged.get_type_id()?)?,
            Type::Const(plain) | Type::Volatile(plain) | Type::Restrict(plain) => {
                Self::of(btf, plain.get_type_id()?)?
            }
            Type::Void => Self::Void,
            Type::Ptr(_) => Self::Pointer,
            Type::Int(int) if int.is_bool() => Self::Bool,
            Type::Int(int) => integer(int.size(), int.is_signed(), Vec::new()),
            Type::Enum64(wide) => integer(wide.size(), wide.is_signed(), Vec::new()),
            Type::Enum(constants) => {
                let members = constants.members.iter();
                let names = members.filter_map(|m| Some((m.val(), btf.resolve_name(m).ok()?)));
                integer(constants.size(), constants.is_signed(), names.collect())
            }
            Type::Struct(whole) | Type::Union(whole) => match whole.size() {
                1..=REGISTER_BYTES => Self::Opaque,
                _ => Self::Large,
            },
            _ => Self::Large,
        })
    }

    /// Returns the value in a register, without any bits that are not part of it.
    fn text(&self, register: u64) -> Option<String> {
        Some(match self {
            Self::Bool => (register as u8 != 0).to_string(),
            Self::Pointer if register == 0 => "NULL".into(),
            Self::Pointer if Errno::of(register as i64).is_some() => (register as i64).to_string(),
            Self::Pointer if register as i64 > 0 => format!("{register:#x}"),
            Self::Integer {
                bytes,
                is_signed,
                names,
            } => {
                let unused = 8 * (REGISTER_BYTES - bytes);
                let number = match is_signed {
                    true => i128::from((register << unused) as i64 >> unused),
                    false => i128::from(register << unused >> unused),
                };
                let name = names.iter().find(|(value, _)| *value == number as u32);
                name.map_or_else(|| number.to_string(), |(_, name)| name.clone())
            }
            _ => return None,
        })
    }
}

/// The parameters and the result of a function.
#[derive(Debug, Eq, PartialEq)]
pub(super) struct Prototype {
    parameters: Vec<(String, Class)>,
    result: Class,
}

impl Prototype {
    /// Looks `function` up in the `btf` of its module or of the kernel.
    pub fn of(function: &Symbol, btf: &Btf) -> Option<Self> {
        let (name, suffix) = function.name.split_once('.').unzip();
        let section = btf.split().unwrap_or(btf.base());
        let types = section.resolve_types_by_name(name.unwrap_or(&function.name));
        let mut namesakes = types.ok()?.into_iter().filter_map(|found| match found {
            Type::Func(func) => Some(Self::read(&func, btf)),
            _ => None,
        });
        let first = namesakes.next()??;
        if !namesakes.all(|other| other.as_ref() == Some(&first)) {
            return None;
        }
        match suffix {
            None => Some(first),
            // A copy such as `name.isra.0` may have lost parameters and its result, but gains none.
            Some(_) => (first.returns() == Returns::NoErrors).then_some(Self {
                parameters: Vec::new(),
                result: Class::Void,
            }),
        }
    }

    fn read(func: &Func, btf: &Btf) -> Option<Self> {
        let Type::FuncProto(proto) = btf.resolve_chained_type(func).ok()? else {
            return None;
        };
        let result = Class::of(btf, proto.return_type_id())?;
        let named = proto.parameters.iter().map_while(|parameter| {
            let class = Class::of(btf, parameter.get_type_id()?)?;
            let is_placed = !matches!(class, Class::Void | Class::Large);
            // The address of a large result can be a first argument.
            (is_placed && result != Class::Large)
                .then_some((btf.resolve_name(parameter).ok()?, class))
        });
        Some(Self {
            parameters: named.take(ARGUMENTS).collect(),
            result,
        })
    }

    /// Returns how many bytes of the result can be an errno.
    fn errno_bytes(&self) -> Option<usize> {
        match self.result {
            // An `unsigned long` is often an address or an error, as that of mmap is.
            Class::Pointer | Class::Integer { bytes: 8, .. } => Some(8),
            Class::Integer {
                bytes: 4,
                is_signed: true,
                ..
            } => Some(4),
            _ => None,
        }
    }

    pub fn returns(&self) -> Returns {
        self.errno_bytes()
            .map_or(Returns::NoErrors, |_| Returns::Errors)
    }

    /// Leaves a call of the function its errno only if that can be one.
    pub fn check(&self, event: &mut Event) {
        event.returns = self.returns();
        let seen_bytes = if event.is_narrow { 4 } else { 8 };
        if self.errno_bytes().is_none_or(|bytes| bytes > seen_bytes) {
            (event.errno, event.is_narrow) = (0, false);
        }
    }

    /// Returns the arguments and the result of a call that returned `errno`, or none for 0.
    pub fn values(&self, registers: &Registers, errno: u32) -> Vec<Value> {
        let value = |name: &str, class: &Class, register: Option<u64>| Value {
            name: name.into(),
            text: register.and_then(|register| class.text(register)),
        };
        let arguments = self.parameters.iter().zip(registers);
        let arguments = arguments.map(|((name, class), register)| value(name, class, *register));
        let result = match (&self.result, errno) {
            (Class::Void, _) => None,
            (class, 0) => Some(value(Value::RESULT, class, registers[ARGUMENTS])),
            _ => Some(Value {
                name: Value::RESULT.into(),
                text: Some(format!("-{errno}")),
            }),
        };
        arguments.chain(result).collect()
    }
}
