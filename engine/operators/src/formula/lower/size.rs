//! How much a lowered value costs those who walk it.

use datafusion_common::ScalarValue;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::Expr;
use pulse_diagnostics::Result;

use crate::formula::fault::invalid;
use crate::formula::value::{Type, Value};
use crate::formula::{MAX_LOWERED_DEPTH, MAX_LOWERED_SIZE};

/// Text of this length takes about the memory of a node.
const BYTES_PER_NODE: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub nodes: usize,
    depth: usize,
    pub reads_rows: bool,
}

impl Size {
    const LEAF: Self = Self {
        nodes: 1,
        depth: 1,
        reads_rows: false,
    };

    pub fn of(value: &Value) -> Self {
        let add = |size: Self, item: &Value| size.holding(Self::of(item));
        match &value.kind {
            Type::List(items) => items.iter().fold(Self::LEAF, add),
            Type::Range(ends) => ends.iter().fold(Self::LEAF, add),
            Type::Map(entries) => entries.iter().fold(Self::LEAF, |mut size, (key, item)| {
                size.nodes += key.len() / BYTES_PER_NODE;
                add(size, item)
            }),
            _ => Self::of_expr(&value.expr),
        }
    }

    fn of_expr(expr: &Expr) -> Self {
        let mut size = Self::LEAF;
        match expr {
            Expr::Column(_) | Expr::WindowFunction(_) => size.reads_rows = true,
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) => {
                size.nodes += text.len() / BYTES_PER_NODE
            }
            Expr::Literal(ScalarValue::List(list), _) => size.nodes += list.values().len() / 16,
            _ => {}
        }
        // The visitor never fails.
        let _ = expr.apply_children(|child| {
            let mut inner = Self::of_expr(child);
            // DataFusion finds the type of a CASE by walking it twice, which compounds.
            if matches!(child, Expr::Case(_)) && !matches!(expr, Expr::Case(_)) {
                inner.nodes = inner.nodes.saturating_mul(2);
            }
            size = size.holding(inner);
            Ok(TreeNodeRecursion::Continue)
        });
        size
    }

    fn holding(self, inner: Self) -> Self {
        Self {
            nodes: self.nodes.saturating_add(inner.nodes),
            depth: self.depth.max(inner.depth + 1),
            reads_rows: self.reads_rows || inner.reads_rows,
        }
    }

    pub fn check(self) -> Result<()> {
        if self.depth > MAX_LOWERED_DEPTH {
            return Err(invalid(format!(
                "the formula expands to over {MAX_LOWERED_DEPTH} levels; compute a part of it as an attribute of its own"
            )));
        }
        check_nodes(self.nodes)
    }
}

pub(super) fn check_nodes(nodes: usize) -> Result<()> {
    if nodes > MAX_LOWERED_SIZE {
        return Err(invalid(format!(
            "the formula expands to over {MAX_LOWERED_SIZE} parts; shorten its lists, or compute what it repeats as an attribute of its own"
        )));
    }
    Ok(())
}
