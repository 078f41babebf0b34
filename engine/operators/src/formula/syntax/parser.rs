//! A parser by precedence climbing.

use datafusion_expr::Operator::*;
use pulse_diagnostics::{Diagnostic, Result};

use super::tokens::{Token, starts_name, tokens};
use super::{Form, Node};
use crate::formula::fault::{invalid, located};
use crate::formula::{MAX_DEPTH, MAX_LENGTH};

/// How tightly operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Any,
    Or,
    And,
    Comparison,
    Range,
    Sum,
    Not,
    Product,
    Sign,
    Power,
    Fallback,
}

fn infix(word: &str) -> Option<(Form, Binding)> {
    let comparison = |operator| (Form::Comparison(vec![operator]), Binding::Comparison);
    let test = |name: &str| (Form::Call(name.to_owned()), Binding::Comparison);
    Some(match word {
        "or" | "||" => (Form::Logic(Or), Binding::Or),
        "and" | "&&" => (Form::Logic(And), Binding::And),
        "==" => comparison(Eq),
        "!=" => comparison(NotEq),
        "<" => comparison(Lt),
        "<=" => comparison(LtEq),
        ">" => comparison(Gt),
        ">=" => comparison(GtEq),
        "in" => (Form::In, Binding::Comparison),
        "contains" | "matches" | "startsWith" | "endsWith" => test(word),
        ".." => (Form::Range, Binding::Range),
        "+" => (Form::Arithmetic(Plus), Binding::Sum),
        "-" => (Form::Arithmetic(Minus), Binding::Sum),
        "*" => (Form::Arithmetic(Multiply), Binding::Product),
        "/" => (Form::Arithmetic(Divide), Binding::Product),
        "%" => (Form::Arithmetic(Modulo), Binding::Product),
        "**" | "^" => (Form::Call("pow".to_owned()), Binding::Power),
        "??" => (Form::Fallback, Binding::Fallback),
        _ => return None,
    })
}

fn is_ordering(form: &Form) -> bool {
    matches!(form, Form::Comparison(operators) if !matches!(operators[0], Eq | NotEq))
}

pub(in crate::formula) fn parse(text: &str) -> Result<Node> {
    if text.len() > MAX_LENGTH {
        return Err(invalid(format!(
            "the formula is over {MAX_LENGTH} bytes long; split it, or move long lists to `params`"
        )));
    }
    let mut parser = Parser {
        tokens: tokens(text)?,
        next: 0,
        nesting: 0,
        locals: Vec::new(),
    };
    let tree = parser.formula()?;
    match parser.token() {
        Token::End => Ok(tree),
        _ => Err(parser.expected("an operator or the end")),
    }
}

fn too_deep(offset: usize) -> Diagnostic {
    let message = format!(
        "the formula is over {MAX_DEPTH} levels deep; split it, or write a long chain as sum([a, b, c]) or x in [a, b, c]"
    );
    located(invalid(message), offset)
}

fn node(offset: usize, form: Form, operands: Vec<Node>) -> Result<Node> {
    let depth = 1 + operands
        .iter()
        .map(|operand| operand.depth)
        .max()
        .unwrap_or(0);
    if depth > MAX_DEPTH {
        return Err(too_deep(offset));
    }
    Ok(Node {
        offset,
        form,
        operands,
        depth,
    })
}

struct Parser<'a> {
    tokens: Vec<(usize, Token<'a>)>,
    next: usize,
    nesting: usize,
    locals: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    fn token(&self) -> &Token<'a> {
        &self.tokens[self.next].1
    }

    fn offset(&self) -> usize {
        self.tokens[self.next].0
    }

    /// The name or symbol that is `ahead` tokens on; empty for any other token.
    fn word(&self, ahead: usize) -> &'a str {
        match self.tokens.get(self.next + ahead) {
            Some((_, Token::Plain(word))) => word,
            _ => "",
        }
    }

    fn accept(&mut self, word: &str) -> bool {
        let is_next = self.word(0) == word;
        self.next += usize::from(is_next);
        is_next
    }

    fn expected(&self, wanted: &str) -> Diagnostic {
        let hint = match self.word(0).to_lowercase().as_str() {
            "=" => "; to compare, write ==",
            "is" => "; to test for null, write x == nil",
            "and" | "or" | "in" | "not" => "; operators are lower case, with a value on each side",
            _ => "",
        };
        located(invalid(format!("expected {wanted}{hint}")), self.offset())
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.accept(word) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{word}`")))
        }
    }

    fn name(&mut self) -> Result<&'a str> {
        let name = self.word(0);
        if !name.starts_with(starts_name) {
            return Err(self.expected("a name"));
        }
        self.next += 1;
        Ok(name)
    }

    /// Every cycle of calls in the parser passes through here.
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.nesting > MAX_DEPTH {
            return Err(too_deep(self.offset()));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn formula(&mut self) -> Result<Node> {
        self.nested(|parser| {
            if parser.word(0) == "let" && parser.word(2) == "=" {
                parser.binding()
            } else {
                parser.choice()
            }
        })
    }

    fn binding(&mut self) -> Result<Node> {
        let offset = self.offset();
        self.expect("let")?;
        let name = self.name()?;
        self.expect("=")?;
        let value = self.formula()?;
        self.expect(";")?;
        self.locals.push(name);
        let body = self.formula()?;
        self.locals.pop();
        node(offset, Form::Let, vec![value, body])
    }

    fn choice(&mut self) -> Result<Node> {
        let mut first = self.operation(Binding::Any)?;
        while self.accept("|") {
            let (offset, name) = (self.offset(), self.name()?);
            self.expect("(")?;
            let mut arguments = self.items(")")?;
            arguments.insert(0, first);
            let call = node(offset, Form::Call(name.to_owned()), arguments)?;
            first = self.operators(call, Binding::Any)?;
        }
        let offset = self.offset();
        if !self.accept("?") {
            return Ok(first);
        }
        let then = self.formula()?;
        self.expect(":")?;
        node(offset, Form::Choice, vec![first, then, self.formula()?])
    }

    /// Reads operators that bind tighter than `floor`.
    fn operation(&mut self, floor: Binding) -> Result<Node> {
        let (offset, word) = (self.offset(), self.word(0));
        let (form, binding) = match word {
            "not" | "!" => (Form::Not, Binding::Not),
            "-" => (Form::Sign(Minus), Binding::Sign),
            "+" => (Form::Sign(Plus), Binding::Sign),
            _ => {
                let first = self.primary()?;
                let first = self.accesses(first)?;
                return self.operators(first, floor);
            }
        };
        self.next += 1;
        let operand = self.nested(|parser| parser.operation(binding))?;
        self.operators(node(offset, form, vec![operand])?, floor)
    }

    fn operators(&mut self, mut left: Node, floor: Binding) -> Result<Node> {
        let mut previous = None;
        loop {
            let offset = self.offset();
            let is_negated = self.word(0) == "not";
            let found = infix(self.word(is_negated.into())).filter(|(form, binding)| {
                let is_word =
                    *binding == Binding::Comparison && !matches!(form, Form::Comparison(_));
                *binding > floor && (is_word || !is_negated)
            });
            let Some((form, binding)) = found else {
                return Ok(left);
            };
            if previous == Some(Binding::Fallback)
                && binding > Binding::Range
                && form != Form::Fallback
            {
                let message = "this could be read two ways; write (a ?? b) + c or a ?? (b + c)";
                return Err(located(invalid(message), offset));
            }
            self.next += 1 + usize::from(is_negated);
            // Powers group to the right.
            let inner = if binding == Binding::Power {
                Binding::Sign
            } else {
                binding
            };
            let right = self.nested(|parser| parser.operation(inner))?;
            let continues_chain =
                previous.is_some() && is_ordering(&left.form) && is_ordering(&form);
            left = match (form, left.form.clone()) {
                (Form::Comparison(next), Form::Comparison(earlier)) if continues_chain => {
                    if earlier.len() >= MAX_DEPTH {
                        return Err(too_deep(offset));
                    }
                    left.operands.push(right);
                    node(
                        left.offset,
                        Form::Comparison([earlier, next].concat()),
                        left.operands,
                    )?
                }
                (form, _) => node(offset, form, vec![left, right])?,
            };
            if is_negated {
                left = node(offset, Form::Not, vec![left])?;
            }
            previous = Some(binding);
        }
    }

    fn primary(&mut self) -> Result<Node> {
        let offset = self.offset();
        let form = match self.token() {
            Token::Number(digits) => Form::Number(digits.clone()),
            Token::Text(text) => Form::Text(text.clone()),
            Token::Plain("nil") => Form::Nil,
            Token::Plain(truth @ ("true" | "false")) => Form::Truth(*truth == "true"),
            Token::Plain("(") => return self.enclosed("(", ")"),
            Token::Plain("[") => {
                self.next += 1;
                return node(offset, Form::List, self.items("]")?);
            }
            Token::Plain("{") => return self.map(),
            Token::Plain("if") => return self.branches(),
            Token::Plain(word) if word.starts_with(starts_name) => return self.named(),
            _ => return Err(self.expected("a value, such as a column, a number or \"text\"")),
        };
        self.next += 1;
        node(offset, form, Vec::new())
    }

    fn enclosed(&mut self, open: &str, close: &str) -> Result<Node> {
        self.expect(open)?;
        let inner = self.formula()?;
        self.expect(close)?;
        Ok(inner)
    }

    fn branches(&mut self) -> Result<Node> {
        let offset = self.offset();
        self.expect("if")?;
        let condition = self.formula()?;
        let then = self.enclosed("{", "}")?;
        self.expect("else")?;
        let otherwise = match self.word(0) {
            "if" => self.nested(Self::branches)?,
            _ => self.enclosed("{", "}")?,
        };
        node(offset, Form::Choice, vec![condition, then, otherwise])
    }

    fn named(&mut self) -> Result<Node> {
        let (offset, name) = (self.offset(), self.name()?);
        if self.accept("(") {
            return node(offset, Form::Call(name.to_owned()), self.items(")")?);
        }
        let form = match self.locals.iter().rposition(|local| *local == name) {
            Some(position) => Form::Local(position),
            None if name == "$env" => Form::Column(self.member()?),
            None if name == "params" && matches!(self.word(0), "." | "?." | "[") => {
                Form::Param(self.member()?)
            }
            None => Form::Column(name.to_owned()),
        };
        node(offset, form, Vec::new())
    }

    /// `.name` or `["name"]`.
    fn member(&mut self) -> Result<String> {
        if self.accept(".") || self.accept("?.") {
            return Ok(self.name()?.to_owned());
        }
        self.expect("[")?;
        let Token::Text(name) = self.token().clone() else {
            return Err(self.expected("a name in quotes"));
        };
        self.next += 1;
        self.expect("]")?;
        Ok(name)
    }

    /// Up to and including `close`, with commas between and perhaps after.
    fn separated(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<Node>,
    ) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            if !self.accept(",") && self.word(0) != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn items(&mut self, close: &str) -> Result<Vec<Node>> {
        self.separated(close, Self::formula)
    }

    fn map(&mut self) -> Result<Node> {
        let (offset, mut keys) = (self.offset(), Vec::new());
        self.expect("{")?;
        let values = self.separated("}", |parser| {
            keys.push(match parser.token().clone() {
                Token::Text(key) | Token::Number(key) => {
                    parser.next += 1;
                    key
                }
                _ => parser.name()?.to_owned(),
            });
            parser.expect(":")?;
            parser.formula()
        })?;
        node(offset, Form::Map(keys), values)
    }

    fn accesses(&mut self, mut base: Node) -> Result<Node> {
        loop {
            let (offset, is_optional) = (self.offset(), self.accept("?."));
            let index = Form::Index { is_optional };
            base = if self.accept("[") {
                let from = self.slice_end(":")?;
                if self.accept(":") {
                    let to = self.slice_end("]")?;
                    self.expect("]")?;
                    node(offset, Form::Slice, vec![base, from, to])?
                } else {
                    self.expect("]")?;
                    node(offset, index, vec![base, from])?
                }
            } else if is_optional || self.accept(".") {
                let key = node(offset, Form::Text(self.name()?.to_owned()), Vec::new())?;
                node(offset, index, vec![base, key])?
            } else {
                return Ok(base);
            };
        }
    }

    fn slice_end(&mut self, after: &str) -> Result<Node> {
        if self.word(0) == after {
            node(self.offset(), Form::Nil, Vec::new())
        } else {
            self.formula()
        }
    }
}
