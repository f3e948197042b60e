//! Definitions in JavaScript and TypeScript, where a function often takes its name from a binding.

use tree_sitter::Node;

use super::Kind;
use super::rules::{Found, Rule, Site};

pub fn rule(kind: &str) -> Rule {
    match kind {
        "function_declaration" | "generator_function_declaration" => Rule::Defines(Kind::Function),
        "function_signature" => Rule::Defines(Kind::Prototype),
        "class_declaration" | "abstract_class_declaration" => Rule::Defines(Kind::Class),
        "method_definition" | "method_signature" | "abstract_method_signature" => {
            Rule::Defines(Kind::Method)
        }
        "interface_declaration" => Rule::Defines(Kind::Interface),
        "enum_declaration" => Rule::Defines(Kind::Enum),
        "type_alias_declaration" => Rule::Defines(Kind::Type),
        "internal_module" | "module" => Rule::Defines(Kind::Module),
        "function_expression" | "generator_function" => {
            Rule::Custom(|site| expression(site, Kind::Function))
        }
        "class" => Rule::Custom(|site| expression(site, Kind::Class)),
        "variable_declarator" => Rule::Custom(variable),
        "field_definition" | "public_field_definition" | "pair" => Rule::Custom(member),
        "assignment_expression" => Rule::Custom(assignment),
        "decorator" => Rule::Attribute,
        _ => Rule::Nothing,
    }
}

/// A named function or class in an expression, unless a binding has just given it a name.
fn expression<'t>(site: &Site<'_, 't>, kind: Kind) -> Option<Found<'t>> {
    let is_bound = match site.ancestor_kind(1) {
        "variable_declarator" | "field_definition" | "public_field_definition" | "pair" => true,
        "assignment_expression" => assigned_name(site, site.ancestor(1)?).is_some(),
        _ => false,
    };
    site.named(kind).filter(|_| !is_bound)
}

/// The definition that binding `value` to `name` makes, if it is a function or a class.
fn bound<'t>(site: &Site<'_, 't>, name: Node<'t>, value: Node<'t>) -> Option<Found<'t>> {
    let kind = match value.kind() {
        "arrow_function" | "function_expression" | "generator_function" => Kind::Function,
        "class" => Kind::Class,
        _ => return None,
    };
    let body = value.child_by_field_name("body").map(|body| body.start_byte());
    Some(Found { body, ..site.defines(kind, name) })
}

fn variable<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    let name = site.field("name").filter(|name| name.kind() == "identifier")?;
    let declaration = site.ancestor(1)?;
    let found = site.field("value").and_then(|value| bound(site, name, value)).or_else(|| {
        let is_notable = match site.ancestor_kind(2) {
            "export_statement" | "ambient_declaration" => true,
            "program" => site.is_capitals(name),
            _ => false,
        };
        let is_const = declaration.child(0)?.kind() == "const";
        is_notable
            .then(|| site.defines(if is_const { Kind::Constant } else { Kind::Variable }, name))
    })?;
    Some(Found { up: usize::from(declaration.named_child_count() == 1), ..found })
}

fn member<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    let name =
        site.field("key").or_else(|| site.field("name")).or_else(|| site.field("property"))?;
    let found = bound(site, name, site.field("value")?)?;
    Some(if found.kind == Kind::Function { Found { kind: Kind::Method, ..found } } else { found })
}

fn assignment<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    let found = bound(site, assigned_name(site, site.node)?, site.field("right")?)?;
    let owner = site.field("left")?.child_by_field_name("object").map(|object| object.byte_range());
    let owner = owner.and_then(|owner| match &site.text[owner.clone()] {
        b"exports" | b"module.exports" | b"this" | b"window" => None,
        written => {
            let class = written.strip_suffix(b".prototype").unwrap_or(written);
            Some(owner.start..owner.start + class.len())
        }
    });
    Some(Found { owner, ..found })
}

/// The `f` of `a.f = ...` or `f = ...`.
fn assigned_name<'t>(site: &Site<'_, 't>, assignment: Node<'t>) -> Option<Node<'t>> {
    let target = assignment.child_by_field_name("left")?;
    match target.kind() {
        _ if &site.text[target.byte_range()] == b"module.exports" => None,
        "identifier" => Some(target),
        _ => target.child_by_field_name("property"),
    }
}
