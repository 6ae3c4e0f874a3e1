//! The grammar: text to a tree.
//!
//! A rule that fails is never tried another way, so parsing takes linear time and stops at the mistake.

use std::collections::BTreeMap;
use std::sync::Arc;

use winnow::combinator::opt;
use winnow::error::EmptyError;
use winnow::prelude::*;

use super::operators::{Arithmetic, BinaryOperator, Bitwise, Comparison, UnaryOperator};
use super::tokens::{self, Parsed};
use super::tree::{Name, Node, Step};
use super::{Expression, Syntax, Value};

const MAX_BYTES: usize = 32 * 1024;
/// It bounds the stack of all code that walks a tree.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("the expression is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error("the expression is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the expression has a syntax error near byte {offset}")]
    Syntax { offset: usize },
}

pub fn parse(text: &str, syntax: Syntax) -> Result<Expression, ParseError> {
    if text.len() > MAX_BYTES {
        return Err(ParseError::TooLong);
    }
    // Most attributes are a plain number or string.
    if let Ok(value) = (|text: &mut &str| tokens::number_or_string(text, syntax)).parse(text) {
        return Ok(Expression::literal(value));
    }
    let read = |short_conditional| Grammar { rest: text, syntax, short_conditional, depth: 0 }.whole_text();
    if !text.contains('?') || !text.contains(':') {
        return read(Binding::Tight);
    }
    match (read(Binding::Tight), read(Binding::Loose)) {
        (Ok(tight), Ok(loose)) => Ok(Expression::either(tight, loose)),
        (Err(ParseError::TooDeep), _) | (_, Err(ParseError::TooDeep)) => Err(ParseError::TooDeep),
        // Only 23.9 takes `a ?: !b`.
        (tight, loose) => tight.or(loose),
    }
}

/// How `?:` binds, which depends on the release of HTCondor.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Binding {
    /// As a subscript does: in 25, `a ?: 0 + 1` is `(a ?: 0) + 1`.
    Tight,
    /// As `? :` does: in 23.9, `a ?: 0 + 1` is `a ?: (0 + 1)`.
    Loose,
}

#[derive(Clone, Copy)]
enum Infix {
    Or,
    And,
    Other(BinaryOperator),
}

/// Each operator's spelling and precedence; the higher binds tighter. `<=` must come before `<`, and so on.
const INFIX_OPERATORS: [(&str, u8, Infix); 23] = {
    const fn comparison(operator: Comparison) -> Infix {
        Infix::Other(BinaryOperator::Comparison(operator))
    }
    const fn arithmetic(operator: Arithmetic) -> Infix {
        Infix::Other(BinaryOperator::Arithmetic(operator))
    }
    const fn bitwise(operator: Bitwise) -> Infix {
        Infix::Other(BinaryOperator::Bitwise(operator))
    }
    [
        ("||", 1, Infix::Or),
        ("&&", 2, Infix::And),
        ("|", 3, bitwise(Bitwise::Or)),
        ("^", 4, bitwise(Bitwise::Xor)),
        ("&", 5, bitwise(Bitwise::And)),
        ("==", 6, comparison(Comparison::Equal)),
        ("!=", 6, comparison(Comparison::NotEqual)),
        ("=?=", 6, Infix::Other(BinaryOperator::Is)),
        ("is", 6, Infix::Other(BinaryOperator::Is)),
        ("=!=", 6, Infix::Other(BinaryOperator::Isnt)),
        ("isnt", 6, Infix::Other(BinaryOperator::Isnt)),
        ("<<", 8, bitwise(Bitwise::ShiftLeft)),
        (">>>", 8, bitwise(Bitwise::ShiftRightUnsigned)),
        (">>", 8, bitwise(Bitwise::ShiftRight)),
        ("<=", 7, comparison(Comparison::LessOrEqual)),
        ("<", 7, comparison(Comparison::Less)),
        (">=", 7, comparison(Comparison::GreaterOrEqual)),
        (">", 7, comparison(Comparison::Greater)),
        ("+", 9, arithmetic(Arithmetic::Add)),
        ("-", 9, arithmetic(Arithmetic::Subtract)),
        ("*", 10, arithmetic(Arithmetic::Multiply)),
        ("/", 10, arithmetic(Arithmetic::Divide)),
        ("%", 10, arithmetic(Arithmetic::Remainder)),
    ]
};

/// The entry of the operator that `text` starts with.
fn infix_operator(text: &str) -> Option<(&'static str, u8, Infix)> {
    let mut operators = INFIX_OPERATORS.iter().copied();
    match tokens::word.parse_peek(text) {
        Ok((_, word)) => operators.find(|(spelling, ..)| word.eq_ignore_ascii_case(spelling)),
        Err(_) => operators.find(|(spelling, ..)| text.starts_with(spelling)),
    }
}

struct Grammar<'t> {
    rest: &'t str,
    syntax: Syntax,
    short_conditional: Binding,
    depth: usize,
}

impl Grammar<'_> {
    fn whole_text(mut self) -> Result<Expression, ParseError> {
        let num_bytes = self.rest.len();
        match self.expression() {
            Ok(expression) if self.peek().is_none() => Ok(expression),
            _ if self.depth > MAX_DEPTH => Err(ParseError::TooDeep),
            _ => Err(ParseError::Syntax { offset: num_bytes - self.rest.len() }),
        }
    }

    fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|grammar| {
            let condition = grammar.binary(0)?;
            if grammar.accept_short_conditional(Binding::Loose) {
                return Ok(Expression::chain(condition, vec![Step::IfUndefined(grammar.expression()?)]));
            }
            if !grammar.accept('?') {
                return Ok(condition);
            }
            let if_true = grammar.expression()?;
            grammar.require(':')?;
            Ok(Expression::new(Node::Conditional([condition, if_true, grammar.expression()?])))
        })
    }

    /// Operands joined by operators that bind tighter than `outer_precedence`.
    fn binary(&mut self, outer_precedence: u8) -> Parsed<Expression> {
        let first = self.unary()?;
        let mut steps = Vec::new();
        while self.peek().is_some()
            && let Some((spelling, precedence, infix)) = infix_operator(self.rest)
            && precedence > outer_precedence
        {
            self.rest = &self.rest[spelling.len()..];
            let operand = self.nested(|grammar| grammar.binary(precedence))?;
            steps.push(match infix {
                Infix::Or => Step::Or(operand),
                Infix::And => Step::And(operand),
                Infix::Other(operator) => Step::Binary(operator, operand),
            });
        }
        Ok(Expression::chain(first, steps))
    }

    fn unary(&mut self) -> Parsed<Expression> {
        let operator = match self.peek() {
            Some('!') => UnaryOperator::Not,
            Some('~') => UnaryOperator::Complement,
            Some('+') => UnaryOperator::Plus,
            Some('-') if !self.is_at_number() => UnaryOperator::Minus,
            _ => return self.postfix(),
        };
        self.rest = &self.rest[1..];
        Ok(Expression::new(Node::Unary(operator, self.nested(Self::unary)?)))
    }

    fn postfix(&mut self) -> Parsed<Expression> {
        let first = self.primary()?;
        let mut steps = Vec::new();
        loop {
            if self.accept('[') {
                steps.push(Step::Subscript(self.expression()?));
                self.require(']')?;
            } else if self.accept('.') {
                steps.push(Step::Select(self.name()?));
            } else if self.accept_short_conditional(Binding::Tight) {
                steps.push(Step::IfUndefined(self.nested(Self::postfix)?));
            } else {
                return Ok(Expression::chain(first, steps));
            }
        }
    }

    fn primary(&mut self) -> Parsed<Expression> {
        match self.peek() {
            Some('(') => self.parenthesized(),
            Some('{') => self.list(),
            Some('[') => self.record(),
            // `.x` is the attribute of the outermost ad. The dot is left for `postfix`.
            Some('.') if !self.is_at_number() => Ok(Expression::new(Node::Attribute("root".into()))),
            Some('"' | '-' | '.' | '0'..='9') => {
                tokens::number_or_string(&mut self.rest, self.syntax).map(Expression::literal)
            }
            _ => self.constant_attribute_or_call(),
        }
    }

    fn parenthesized(&mut self) -> Parsed<Expression> {
        self.require('(')?;
        let inner = self.expression()?;
        self.require(')')?;
        Ok(if inner.node().names_an_attribute() { Expression::new(Node::Parentheses(inner)) } else { inner })
    }

    fn list(&mut self) -> Parsed<Expression> {
        self.require('{')?;
        let members = self.expressions_until('}')?;
        let constants: Option<Arc<[Value]>> = members.iter().map(|member| member.as_literal().cloned()).collect();
        Ok(match constants {
            Some(values) => Expression::literal(Value::List(values)),
            None => Expression::new(Node::List(members.into())),
        })
    }

    fn record(&mut self) -> Parsed<Expression> {
        self.require('[')?;
        let mut bindings = BTreeMap::new();
        while !self.accept(']') {
            let name = self.name()?;
            self.require('=')?;
            bindings.insert(name, self.expression()?);
            if self.peek() != Some(']') {
                self.require(';')?;
            }
        }
        Ok(Expression::new(Node::Record(Arc::new(bindings))))
    }

    fn constant_attribute_or_call(&mut self) -> Parsed<Expression> {
        if let Some(value) = opt(tokens::word.verify_map(tokens::constant)).parse_next(&mut self.rest)? {
            return Ok(Expression::literal(value));
        }
        let name = self.name()?;
        if !self.accept('(') {
            return Ok(Expression::new(Node::Attribute(name)));
        }
        let arguments = self.expressions_until(')')?;
        if &*name == "ifthenelse" && arguments.len() == 3 {
            return Ok(Expression::new(Node::Conditional([0, 1, 2].map(|index| arguments[index].clone()))));
        }
        Ok(Expression::new(Node::Call(name, arguments)))
    }

    /// Any number of them, with commas between.
    fn expressions_until(&mut self, closing: char) -> Parsed<Vec<Expression>> {
        let mut expressions = Vec::new();
        while !self.accept(closing) {
            if !expressions.is_empty() {
                self.require(',')?;
            }
            expressions.push(self.expression()?);
        }
        Ok(expressions)
    }

    fn name(&mut self) -> Parsed<Name> {
        if self.peek() == Some('\'') {
            let bytes = tokens::quoted(&mut self.rest, '\'', self.syntax)?;
            return str::from_utf8(&bytes).map(|name| name.to_ascii_lowercase().into()).map_err(|_| EmptyError);
        }
        let is_no_keyword = |word: &str| tokens::constant(word).is_none() && infix_operator(word).is_none();
        Ok(tokens::word.verify(is_no_keyword).parse_next(&mut self.rest)?.to_ascii_lowercase().into())
    }

    /// Every recursion passes through here. A failure leaves `depth` as it was at that point.
    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<Expression>) -> Parsed<Expression> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(EmptyError);
        }
        let expression = rule(self)?;
        self.depth -= 1;
        Ok(expression)
    }

    /// Skips any space, and returns the next character without taking it.
    fn peek(&mut self) -> Option<char> {
        if self.rest.starts_with(|next| tokens::is_space(next) || next == '/') {
            tokens::space(&mut self.rest).expect("no space at all is also accepted");
        }
        self.rest.chars().next()
    }

    fn accept(&mut self, symbol: char) -> bool {
        let is_next = self.peek() == Some(symbol);
        if is_next {
            self.rest = &self.rest[symbol.len_utf8()..];
        }
        is_next
    }

    /// Takes a `?:`, if it binds in this way.
    fn accept_short_conditional(&mut self, binding: Binding) -> bool {
        self.short_conditional == binding
            && self.peek() == Some('?')
            && opt(tokens::short_conditional).parse_next(&mut self.rest).is_ok_and(|found| found.is_some())
    }

    fn require(&mut self, symbol: char) -> Parsed<()> {
        if self.accept(symbol) { Ok(()) } else { Err(EmptyError) }
    }

    fn is_at_number(&self) -> bool {
        tokens::number.parse_peek(self.rest).is_ok()
    }
}
