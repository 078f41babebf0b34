//! The tree that the text of a formula parses to.

mod parser;
mod tokens;

use datafusion_expr::Operator;

pub(super) use parser::parse;

#[derive(Debug)]
pub(super) struct Node {
    /// Where it stands in the text, in bytes.
    pub offset: usize,
    pub form: Form,
    pub operands: Vec<Node>,
    depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Nil,
    Truth(bool),
    /// In decimal digits.
    Number(String),
    Text(String),
    Column(String),
    Param(String),
    /// The value of an enclosing `let`, counted from the outermost.
    Local(usize),
    /// A value, and the formula that can name it.
    Let,
    List,
    /// The keys of its operands.
    Map(Vec<String>),
    Range,
    /// `a[b]`, `a.b`, or `a?.b`, which forgives a missing key.
    Index {
        is_optional: bool,
    },
    /// A list and two ends, of which a missing one is nil.
    Slice,
    Not,
    /// `-x` or `+x`.
    Sign(Operator),
    Arithmetic(Operator),
    /// The operators between its operands, as in `1 < x <= 9`.
    Comparison(Vec<Operator>),
    Logic(Operator),
    In,
    /// `a ?? b`.
    Fallback,
    /// `c ? a : b`.
    Choice,
    /// A function, or an operator that is another way to write one.
    Call(String),
}

impl Node {
    pub fn columns(&self) -> Vec<String> {
        let (mut names, mut seen) = (Vec::new(), hashbrown::HashSet::new());
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            if let Form::Column(name) = &node.form
                && seen.insert(name)
            {
                names.push(name.clone());
            }
            pending.extend(node.operands.iter().rev());
        }
        names
    }
}
