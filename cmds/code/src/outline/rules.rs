//! Which nodes of each grammar define something. C and JavaScript have files of their own.

use tree_sitter::Node;

use super::{Kind, c, javascript};
use crate::language::Lang;

/// What a node of some kind means.
#[derive(Clone, Copy)]
pub enum Rule {
    Nothing,
    /// It defines its `name` field.
    Defines(Kind),
    /// The function says what it defines, if anything.
    Custom(for<'t> fn(&Site<'_, 't>) -> Option<Found<'t>>),
    /// It belongs to the definition that follows it.
    Attribute,
    Comment,
    Identifier,
    /// Code that the grammar leaves as text.
    MacroBody,
}

/// A node and its surroundings.
pub struct Site<'a, 't> {
    pub node: Node<'t>,
    /// From the root down. Asking a node for its parent would search from the root.
    pub ancestors: &'a [Node<'t>],
    pub text: &'a [u8],
    /// The kind of the definition that it is in.
    pub enclosing: Option<Kind>,
}

impl<'t> Site<'_, 't> {
    /// The parent for 1, the grandparent for 2.
    pub fn ancestor(&self, up: usize) -> Option<Node<'t>> {
        self.ancestors.len().checked_sub(up).map(|index| self.ancestors[index])
    }

    pub fn ancestor_kind(&self, up: usize) -> &'t str {
        self.ancestor(up).map_or("", |node| node.kind())
    }

    pub fn field(&self, name: &str) -> Option<Node<'t>> {
        self.node.child_by_field_name(name)
    }

    pub fn is_in_function(&self) -> bool {
        self.enclosing.is_some_and(Kind::is_callable)
    }

    /// Whether `name` is written as constants are.
    pub fn is_capitals(&self, name: Node) -> bool {
        let name = &self.text[name.byte_range()];
        name.iter().any(u8::is_ascii_uppercase) && !name.iter().any(u8::is_ascii_lowercase)
    }

    /// A definition of `name` that spans this node.
    pub fn defines(&self, kind: Kind, name: Node<'t>) -> Found<'t> {
        Found {
            kind,
            name,
            owner: None,
            up: 0,
            body: self.field("body").map(|body| body.start_byte()),
        }
    }

    pub fn named(&self, kind: Kind) -> Option<Found<'t>> {
        Some(self.defines(kind, self.field("name")?))
    }
}

/// A definition, as nodes.
pub struct Found<'t> {
    pub kind: Kind,
    pub name: Node<'t>,
    /// What the name is qualified with, as it is written.
    pub owner: Option<std::ops::Range<usize>>,
    /// How many ancestors of the node belong to the definition.
    pub up: usize,
    /// Where the signature ends, if before the definition does.
    pub body: Option<usize>,
}

impl Found<'_> {
    pub fn owned_by(self, owner: Option<Node>) -> Self {
        Self { owner: owner.map(|owner| owner.byte_range()), ..self }
    }
}

/// The rule for the named nodes of one kind.
pub fn rule(lang: Lang, kind: &str) -> Rule {
    let own = match lang {
        Lang::Bash => bash(kind),
        Lang::C | Lang::Cpp => c::rule(kind),
        Lang::Go => go(kind),
        Lang::Java => java(kind),
        Lang::JavaScript | Lang::Tsx | Lang::TypeScript => javascript::rule(kind),
        Lang::Python => python(kind),
        Lang::Ruby => ruby(kind),
        Lang::Rust => rust(kind),
    };
    match own {
        Rule::Nothing if kind.ends_with("comment") => Rule::Comment,
        Rule::Nothing if kind.contains("identifier") => Rule::Identifier,
        own => own,
    }
}

/// Whether a node of this kind only adds words such as `export` to the definition in it.
pub fn is_wrapper(kind: &str) -> bool {
    matches!(
        kind,
        "decorated_definition"
            | "export_statement"
            | "ambient_declaration"
            | "template_declaration"
    )
}

/// Whether a node is a string or a comment, or part of one.
pub fn is_prose(node: Node) -> bool {
    node.is_named()
        && ["string", "comment", "heredoc"].iter().any(|word| node.kind().contains(word))
}

fn bash(kind: &str) -> Rule {
    match kind {
        "function_definition" => Rule::Defines(Kind::Function),
        "word" | "variable_name" => Rule::Identifier,
        _ => Rule::Nothing,
    }
}

fn python(kind: &str) -> Rule {
    match kind {
        "function_definition" => Rule::Defines(Kind::Function),
        "class_definition" => Rule::Defines(Kind::Class),
        "type_alias_statement" => Rule::Custom(|site| {
            // The grammar takes `type(x).y = z` for an alias too.
            let name = site.field("left")?.named_child(0)?;
            let name = if name.kind() == "generic_type" { name.named_child(0)? } else { name };
            (name.kind() == "identifier").then(|| site.defines(Kind::Type, name))
        }),
        "assignment" => Rule::Custom(|site| {
            let name = site.enclosing.is_none().then(|| site.field("left"))??;
            (name.kind() == "identifier" && site.is_capitals(name))
                .then(|| site.defines(Kind::Constant, name))
        }),
        _ => Rule::Nothing,
    }
}

fn rust(kind: &str) -> Rule {
    match kind {
        "function_item" | "function_signature_item" => Rule::Defines(Kind::Function),
        "struct_item" => Rule::Defines(Kind::Struct),
        "enum_item" => Rule::Defines(Kind::Enum),
        "union_item" => Rule::Defines(Kind::Union),
        "trait_item" => Rule::Defines(Kind::Trait),
        "mod_item" => Rule::Defines(Kind::Module),
        "type_item" | "associated_type" => Rule::Defines(Kind::Type),
        "const_item" => Rule::Defines(Kind::Constant),
        "static_item" => Rule::Defines(Kind::Variable),
        "macro_definition" => Rule::Custom(|site| {
            let found = site.named(Kind::Macro)?;
            Some(Found { body: Some(found.name.end_byte()), ..found })
        }),
        "impl_item" => {
            Rule::Custom(|site| Some(site.defines(Kind::Impl, bare_type(site.field("type")?))))
        }
        "attribute_item" => Rule::Attribute,
        _ => Rule::Nothing,
    }
}

/// `T`, from `&a::T<U>` or `*T[U]`.
fn bare_type(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "pointer_type" => node.child_by_field_name("type").or(node.named_child(0)),
            _ => node.child_by_field_name("type").or(node.child_by_field_name("name")),
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

fn go(kind: &str) -> Rule {
    match kind {
        "function_declaration" | "method_elem" => Rule::Defines(Kind::Function),
        "method_declaration" => Rule::Custom(|site| {
            let receiver = site.field("receiver").and_then(|list| list.named_child(0));
            Some(site.named(Kind::Method)?.owned_by(receiver.map(bare_type)))
        }),
        "type_spec" | "type_alias" => Rule::Custom(|site| {
            let shape = site.field("type")?;
            let keyword_end = shape.child(0).map(|keyword| keyword.end_byte());
            let (kind, body) = match shape.kind() {
                "struct_type" => (Kind::Struct, keyword_end),
                "interface_type" => (Kind::Interface, keyword_end),
                _ => (Kind::Type, None),
            };
            Some(Found { body, up: go_keyword(site), ..site.named(kind)? })
        }),
        "const_spec" => Rule::Custom(|site| go_value(site, Kind::Constant)),
        "var_spec" => Rule::Custom(|site| go_value(site, Kind::Variable)),
        _ => Rule::Nothing,
    }
}

fn go_value<'t>(site: &Site<'_, 't>, kind: Kind) -> Option<Found<'t>> {
    let found = site.named(kind).filter(|found| &site.text[found.name.byte_range()] != b"_")?;
    site.enclosing.is_none().then(|| Found { up: go_keyword(site), ..found })
}

/// 1 where the parent holds only this node and its `type`, `const` or `var`.
fn go_keyword(site: &Site) -> usize {
    usize::from(site.ancestor(1).is_some_and(|parent| parent.child_count() == 2))
}

fn java(kind: &str) -> Rule {
    match kind {
        "class_declaration" | "record_declaration" => Rule::Defines(Kind::Class),
        "interface_declaration" | "annotation_type_declaration" => Rule::Defines(Kind::Interface),
        "enum_declaration" => Rule::Defines(Kind::Enum),
        "method_declaration"
        | "constructor_declaration"
        | "compact_constructor_declaration"
        | "annotation_type_element_declaration" => Rule::Defines(Kind::Method),
        "variable_declarator" => Rule::Custom(|site| {
            let is_member =
                matches!(site.ancestor_kind(1), "field_declaration" | "constant_declaration");
            let found = is_member.then(|| site.named(Kind::Constant))??;
            site.is_capitals(found.name).then_some(Found { up: 1, ..found })
        }),
        _ => Rule::Nothing,
    }
}

fn ruby(kind: &str) -> Rule {
    match kind {
        "method" => Rule::Custom(|site| {
            let kind =
                if site.enclosing == Some(Kind::Module) { Kind::Method } else { Kind::Function };
            ruby_definition(site, kind)
        }),
        "singleton_method" => Rule::Custom(|site| {
            let object = site.field("object").filter(|object| object.kind() != "self");
            Some(ruby_definition(site, Kind::Method)?.owned_by(object))
        }),
        "class" => Rule::Custom(|site| ruby_definition(site, Kind::Class)),
        "module" => Rule::Custom(|site| ruby_definition(site, Kind::Module)),
        "assignment" => Rule::Custom(|site| {
            let name = site.field("left").filter(|name| name.kind() == "constant")?;
            Some(site.defines(Kind::Constant, name))
        }),
        "constant" | "instance_variable" | "class_variable" | "global_variable"
        | "simple_symbol" | "hash_key_symbol" => Rule::Identifier,
        _ => Rule::Nothing,
    }
}

/// An empty body has no node, so the signature ends with the last of its own parts.
fn ruby_definition<'t>(site: &Site<'_, 't>, kind: Kind) -> Option<Found<'t>> {
    let written = site.field("name")?;
    let last = site.field("parameters").or(site.field("superclass")).unwrap_or(written);
    let scope = written.child_by_field_name("scope");
    let name = written.child_by_field_name("name").filter(|_| written.kind() == "scope_resolution");
    let found = site.defines(kind, name.unwrap_or(written)).owned_by(scope);
    Some(Found { body: Some(last.end_byte()), ..found })
}
