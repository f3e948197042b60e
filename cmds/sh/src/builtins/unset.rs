//! `unset`.

use crate::shell::{Flow, Shell, Status};
use crate::text::{Bytes, Reference, is_name};
use crate::vars::{Attributes, Key, Selector, Value};

pub fn unset(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "fnv")?;
    if flags.has(b'f') && flags.has(b'v') {
        return Err(shell.reject("cannot simultaneously unset a function and a variable"));
    }
    let expanded = std::mem::take(&mut shell.builtin_state.expanded_elements);
    let mut read = |operand| match expanded.contains(operand) {
        true => shell.with_literal_key(operand),
        false => shell.operand(operand),
    };
    let operands: Vec<_> = flags.operands.iter().map(|operand| read(operand.as_slice())).collect();
    shell.for_each(&operands, |shell, name| match Reference::parse(name) {
        _ if flags.has(b'f') => unset_function(shell, name),
        None if flags.has(b'v') => Err(shell.not_an_identifier(name)),
        Some(_) if flags.has(b'n') => shell
            .vars
            .find(name)
            .filter(|&id| shell.vars[id].has(Attributes::REFERENCE))
            .map_or(Ok(()), |id| shell.unset(id)),
        Some(reference) if flags.has(b'v') || !is_name(name) || shell.vars.find(name).is_some() => {
            unset_variable(shell, reference)
        }
        _ => unset_function(shell, name),
    })
}

fn unset_function(shell: &mut Shell, name: &[u8]) -> Flow {
    if shell
        .functions
        .get(name)
        .is_some_and(|function| function.attributes.has(Attributes::READ_ONLY))
    {
        return Err(shell.reject(bytes![name, ": cannot unset: readonly function"]));
    }
    shell.functions.remove(name);
    Ok(())
}

fn unset_variable(shell: &mut Shell, reference: Reference) -> Flow {
    let target = shell.resolve(reference.name);
    let Some(id) = target.id else { return Ok(()) };
    let subscript = reference.subscript.or(target.subscript.as_deref());
    let Some(subscript) = subscript.filter(|_| !shell.vars[id].has(Attributes::READ_ONLY)) else {
        return shell.unset(id);
    };
    if let (b"@" | b"*", Value::Indexed(items)) = (subscript, &mut shell.vars[id].value) {
        items.clear();
        return Ok(());
    }
    let key = match subscript {
        b"@" | b"*" => Key::Name(subscript.into()),
        _ => shell.key(Some(id), Selector::Text(subscript))?,
    };
    match (&mut shell.vars[id].value, key) {
        (Value::Associative(table), Key::Name(key)) => table.remove(&key),
        (Value::Indexed(items), Key::Index(index @ 0..)) => drop(items.remove(&index)),
        (Value::Scalar(_), Key::Index(0)) => return shell.unset(id),
        (Value::Scalar(_), _) => {
            return Err(shell.reject(bytes![target.name, ": not an array variable"]));
        }
        _ => return Err(shell.reject(bytes!["[", subscript, "]: bad array subscript"])),
    }
    Ok(())
}
