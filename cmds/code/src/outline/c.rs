//! Definitions in C and C++, whose names lie inside declarators.

use tree_sitter::Node;

use super::Kind;
use super::rules::{Found, Rule, Site};

pub fn rule(kind: &str) -> Rule {
    match kind {
        "function_definition" => Rule::Custom(function),
        "declaration" | "field_declaration" => Rule::Custom(declaration),
        "type_definition" => Rule::Custom(typedef),
        "struct_specifier" => Rule::Custom(|site| with_body(site, Kind::Struct)),
        "class_specifier" => Rule::Custom(|site| with_body(site, Kind::Class)),
        "union_specifier" => Rule::Custom(|site| with_body(site, Kind::Union)),
        "enum_specifier" => Rule::Custom(|site| with_body(site, Kind::Enum)),
        "namespace_definition" => Rule::Custom(|site| with_body(site, Kind::Module)),
        "alias_declaration" | "concept_definition" => Rule::Defines(Kind::Type),
        "preproc_def" => Rule::Defines(Kind::Macro),
        "preproc_function_def" => Rule::Custom(|site| {
            let body = site.field("parameters").map(|parameters| parameters.end_byte());
            Some(Found { body, ..site.named(Kind::Macro)? })
        }),
        "preproc_arg" => Rule::MacroBody,
        // The grammar counts `size_t` and its kin as primitive.
        "primitive_type" => Rule::Identifier,
        _ => Rule::Nothing,
    }
}

fn function<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    let (name, is_function) = declared(site.field("declarator")?)?;
    // `class EXPORT Name {...}` reads as a function that has no parameters.
    let kind = match site.field("type").map(|returned| returned.kind()) {
        _ if is_function => Kind::Function,
        Some("class_specifier") => Kind::Class,
        Some("struct_specifier") => Kind::Struct,
        _ => return None,
    };
    let mut cursor = site.node.walk();
    let initializers =
        site.node.children(&mut cursor).find(|child| child.kind() == "field_initializer_list");
    let found = qualified(site, kind, name);
    Some(Found { body: initializers.map(|list| list.start_byte()).or(found.body), ..found })
}

fn declaration<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    if site.is_in_function() {
        return None;
    }
    let declarator = site.field("declarator")?;
    let (name, is_function) = declared(declarator)?;
    let in_type = site.enclosing.is_some_and(Kind::has_methods);
    let kind = match is_function {
        true if site.ancestor_kind(1) == "friend_declaration" => return None,
        true if in_type => Kind::Method,
        true => Kind::Prototype,
        // As in `function`, where the body has no members.
        false
            if site.field("type")?.kind() == "class_specifier"
                && declarator.kind() == "init_declarator" =>
        {
            Kind::Class
        }
        false if declarator.kind() == "init_declarator" => Kind::Variable,
        false => return None,
    };
    Some(qualified(site, kind, name))
}

fn typedef<'t>(site: &Site<'_, 't>) -> Option<Found<'t>> {
    let (name, _) = declared(site.field("declarator")?)?;
    let aliased = site.field("type")?;
    let body = aliased.child_by_field_name("body").map(|body| body.start_byte());
    Some(Found { body, ..site.defines(Kind::Type, name) })
}

/// Without a body, `struct s` only mentions a type.
fn with_body<'t>(site: &Site<'_, 't>, kind: Kind) -> Option<Found<'t>> {
    site.field("body")?;
    Some(qualified(site, kind, site.field("name")?))
}

/// The name that a declarator declares, and whether as a function rather than a pointer to one.
fn declared(mut node: Node) -> Option<(Node, bool)> {
    let mut is_function = false;
    loop {
        match node.kind() {
            "function_declarator" => is_function = true,
            "pointer_declarator" | "reference_declarator" | "array_declarator" => {
                is_function = false
            }
            "parenthesized_declarator" | "attributed_declarator" | "init_declarator" => {}
            _ => {
                let is_conversion = unqualified(node).kind() == "operator_cast";
                return Some((node, is_function || is_conversion));
            }
        }
        let mut cursor = node.walk();
        let is_modifier = |child: &Node| child.is_extra() || child.kind() == "ms_call_modifier";
        node = node
            .child_by_field_name("declarator")
            .or_else(|| node.named_children(&mut cursor).find(|child| !is_modifier(child)))?;
    }
}

/// `f`, from `a::B<T>::f<U>`.
fn unqualified(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "nested_namespace_specifier" => node.child(node.child_count().saturating_sub(1)),
            _ => node.child_by_field_name("name"),
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

fn qualified<'t>(site: &Site<'_, 't>, kind: Kind, written: Node<'t>) -> Found<'t> {
    let name = unqualified(written);
    let owner = Some(written.start_byte()..name.start_byte()).filter(|owner| !owner.is_empty());
    Found { owner, ..site.defines(kind, name) }
}
