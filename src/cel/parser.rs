//! Tokens to a tree, by recursive descent. Names are resolved on the way.

use std::sync::Arc;

use super::Dialect;
use super::cost::CostTracker;
use super::expression::{Access, Element, Expression, Macro};
use super::lexer::{SyntaxError, Token, tokenize};
use super::library::{self, Style};
use super::operators::Operator;
use super::pattern::Pattern;
use super::value::{QUALIFIED_TYPE_NAMES, TYPE_NAMES, Value};
use crate::text::{nearest, quoted};

/// Bounds the recursion of the parser, and of everything that walks the tree.
pub const MAX_DEPTH: usize = 48;

const ROOT: &str = "managedCluster";

type Parsed<T = Expression> = Result<T, SyntaxError>;

pub fn parse(source: &str) -> Parsed<(Expression, Dialect)> {
    let mut tokens = tokenize(source)?;
    tokens.reverse();
    let mut parser = Parser {
        tokens,
        end: source.len(),
        depth: 0,
        scope: vec![ROOT],
        cost: CostTracker::default(),
        dialect: Dialect::Original,
    };
    let root = parser.expression()?;
    if parser.tokens.is_empty() { Ok((root, parser.dialect)) } else { Err(parser.error("expected an operator")) }
}

struct Parser<'a> {
    /// The next token is the last.
    tokens: Vec<(usize, Token<'a>)>,
    end: usize,
    depth: usize,
    scope: Vec<&'a str>,
    /// Pays for compiling the regular expressions.
    cost: CostTracker,
    /// The latest that anything read so far belongs to.
    dialect: Dialect,
}

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Parsed {
        self.depth += 1;
        self.check_depth(self.depth)?;
        let mut expression = self.disjunction()?;
        if self.eat("?") {
            let then = self.disjunction()?;
            self.expect(":")?;
            expression = Expression::Conditional(Box::new([expression, then, self.expression()?]));
        }
        self.depth -= 1;
        self.checked(expression)
    }

    fn disjunction(&mut self) -> Parsed {
        self.chain("||", Expression::Any, |parser| parser.chain("&&", Expression::All, |parser| parser.binary(0)))
    }

    fn chain(
        &mut self,
        symbol: &str,
        join: fn(Vec<Expression>) -> Expression,
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut operands = vec![operand(self)?];
        while self.eat(symbol) {
            operands.push(operand(self)?);
        }
        Ok(<[_; 1]>::try_from(operands).map_or_else(join, |[only]| only))
    }

    fn binary(&mut self, precedence: usize) -> Parsed {
        let Some(operators) = Operator::BY_PRECEDENCE.get(precedence) else { return self.unary() };
        let mut left = self.binary(precedence + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            let right = self.binary(precedence + 1)?;
            left = self.checked(Expression::Binary(*operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let mut prefixes: Vec<fn(Box<Expression>) -> Expression> = Vec::new();
        while self.eat("!") {
            prefixes.push(Expression::Not);
        }
        // A minus before an integer belongs to the literal.
        while !matches!(self.tokens.as_slice(), [.., (_, Token::Integer(_)), _]) && self.eat("-") {
            prefixes.push(Expression::Negate);
        }
        let operand = self.member()?;
        prefixes.into_iter().rev().try_fold(operand, |operand, prefix| self.checked(prefix(Box::new(operand))))
    }

    fn member(&mut self) -> Parsed {
        let mut expression = self.primary()?;
        loop {
            let outer = if self.eat(".") {
                self.field_or_method(expression)?
            } else if self.eat("[") {
                let access = self.access();
                let key = Box::new(self.expression()?);
                self.expect("]")?;
                Expression::Member { container: Box::new(expression), key, access }
            } else {
                return Ok(expression);
            };
            expression = self.checked(outer)?;
        }
    }

    fn access(&mut self) -> Access {
        if self.eat("?") { Access::Optional } else { Access::Required }
    }

    fn field_or_method(&mut self, receiver: Expression) -> Parsed {
        let access = self.access();
        let offset = self.offset();
        let escaped = self.escaped_name();
        let name = escaped.map_or_else(|| self.name(), Ok)?;
        if escaped.is_some() || access == Access::Optional || !self.eat("(") {
            let key = Box::new(Expression::Literal(name.into()));
            return Ok(Expression::Member { container: Box::new(receiver), key, access });
        }
        if let Some((_, kind)) = Macro::NAMED.into_iter().find(|(known, _)| *known == name) {
            if name == "existsOne" {
                self.dialect = Dialect::Extended;
            }
            return self.comprehension(kind, receiver);
        }
        if let "or" | "orValue" = name {
            let operands = Box::new([receiver, self.expression()?]);
            self.expect(")")?;
            return Ok(Expression::Fallback { operands, unwrap: name == "orValue" });
        }
        self.call(offset, name, Some(receiver))
    }

    fn comprehension(&mut self, kind: Macro, range: Expression) -> Parsed {
        let variable = self.name()?;
        self.expect(",")?;
        self.scope.push(variable);
        let mut body = Box::new(self.expression()?);
        let mut filter = None;
        if kind == Macro::Map && self.eat(",") {
            filter = Some(body);
            body = Box::new(self.expression()?);
        }
        self.scope.pop();
        self.expect(")")?;
        Ok(Expression::Macro { kind, range: Box::new(range), filter, body })
    }

    fn call(&mut self, offset: usize, name: &str, receiver: Option<Expression>) -> Parsed {
        let at_name = |message| SyntaxError { offset, message };
        let style = if receiver.is_some() { Style::Method } else { Style::Global };
        let mut arguments = self.sequence(")", Self::expression)?;
        let function =
            library::find(name, style, arguments.len(), &Macro::NAMED.map(|(name, _)| name)).map_err(at_name)?;
        self.dialect = self.dialect.max(function.dialect);
        arguments.splice(..0, receiver);
        if function.takes_pattern()
            && let Some(Expression::Literal(literal)) = arguments.get_mut(1)
        {
            let pattern = literal.to_text().and_then(|text| Pattern::compile(text, &mut self.cost));
            let pattern = pattern.map_err(|fault| at_name(fault.to_string()))?;
            self.dialect = self.dialect.max(pattern.dialect);
            *literal = Value::Pattern(Arc::new(pattern));
        }
        Ok(Expression::Call(function, arguments))
    }

    fn primary(&mut self) -> Parsed {
        let offset = self.offset();
        let error = |message: &str| SyntaxError { offset, message: message.to_owned() };
        let sign = if self.eat("-") { -1 } else { 1 };
        match self.next() {
            Token::Integer(magnitude) => match i64::try_from(sign * i128::from(magnitude)) {
                Ok(number) => Ok(Expression::Literal(Value::Int(number))),
                Err(_) => Err(error("the integer is out of range")),
            },
            Token::Literal(value) => Ok(Expression::Literal(value)),
            Token::Name(name) => self.named(offset, name),
            Token::Symbol(".") => self.top_level_name(),
            Token::Symbol("(") => self.expression().and_then(|inner| self.expect(")").map(|()| inner)),
            Token::Symbol("[") => self.sequence("]", Self::element).map(Expression::List),
            Token::Symbol("{") => self.sequence("}", Self::entry).map(Expression::Map),
            Token::EscapedName(_) | Token::Symbol(_) | Token::End => Err(error("expected a value")),
        }
    }

    fn named(&mut self, offset: usize, name: &str) -> Parsed {
        if self.eat("(") {
            return if name == "has" { self.presence_test(offset) } else { self.call(offset, name, None) };
        }
        if let Some(slot) = self.scope.iter().rposition(|variable| *variable == name) {
            return Ok(Expression::Variable(slot));
        }
        if let Some(name) = TYPE_NAMES.into_iter().find(|known| *known == name) {
            return Ok(Expression::Literal(Value::Type(name)));
        }
        if matches!(name, "optional" | "strings") && self.eat(".") {
            let name = format!("{name}.{}", self.name()?);
            self.expect("(")?;
            return self.call(offset, &name, None);
        }
        if name == "google" && self.eat(".") {
            return self.qualified_type(offset);
        }
        let hint = match nearest(name, self.scope.iter().copied()) {
            Some(near) => format!("did you mean {near}?"),
            None => "the cluster is managedCluster".to_owned(),
        };
        Err(SyntaxError { offset, message: format!("unknown variable {}; {hint}", quoted(name)) })
    }

    /// A name after a leading dot, which no macro's variable can shadow.
    fn top_level_name(&mut self) -> Parsed {
        self.dialect = Dialect::Extended;
        let offset = self.offset();
        match self.name()? {
            ROOT => Ok(Expression::Variable(0)),
            name if self.scope.contains(&name) => {
                Err(SyntaxError { offset, message: format!("a macro's variable takes no leading dot: write {name}") })
            }
            name => self.named(offset, name),
        }
    }

    /// The rest of a name that began with `google.`
    fn qualified_type(&mut self, offset: usize) -> Parsed {
        self.dialect = Dialect::Extended;
        let package = self.name()?;
        self.expect(".")?;
        let name = format!("google.{package}.{}", self.name()?);
        match QUALIFIED_TYPE_NAMES.into_iter().find(|(qualified, _)| *qualified == name) {
            Some((_, name)) => Ok(Expression::Literal(Value::Type(name))),
            None => Err(SyntaxError { offset, message: format!("unknown type {}", quoted(&name)) }),
        }
    }

    fn presence_test(&mut self, offset: usize) -> Parsed {
        let Expression::Member { container, key, access: Access::Required } = self.expression()? else {
            return Err(SyntaxError { offset, message: "has() takes a field, as in has(a.b)".to_owned() });
        };
        self.expect(")")?;
        Ok(Expression::Member { container, key, access: Access::Test })
    }

    fn element(&mut self) -> Parsed<Element> {
        Ok(Element { optional: self.eat("?"), value: self.expression()? })
    }

    fn entry(&mut self) -> Parsed<(Expression, Element)> {
        let Element { value: key, optional } = self.element()?;
        self.expect(":")?;
        Ok((key, Element { value: self.expression()?, optional }))
    }

    fn sequence<T>(&mut self, close: &str, element: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut elements = Vec::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(elements)
    }

    /// Chains such as `a.b.c` and `a + b + c` deepen the tree with no recursion here, so each link is checked.
    fn checked(&self, expression: Expression) -> Parsed {
        self.check_depth(expression.height()).map(|()| expression)
    }

    fn check_depth(&self, depth: usize) -> Parsed<()> {
        if depth > MAX_DEPTH { Err(self.error(format!("nested more than {MAX_DEPTH} deep"))) } else { Ok(()) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let offset = self.offset();
        match self.next() {
            Token::Name(name) => Ok(name),
            _ => Err(SyntaxError { offset, message: "expected a name".to_owned() }),
        }
    }

    fn escaped_name(&mut self) -> Option<&'a str> {
        let &(_, Token::EscapedName(name)) = self.tokens.last()? else { return None };
        self.tokens.pop();
        self.dialect = Dialect::Extended;
        Some(name)
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(format!("expected {symbol:?}"))) }
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.tokens.pop_if(|(_, token)| matches!(token, Token::Symbol(next) if *next == symbol)).is_some()
    }

    fn next(&mut self) -> Token<'a> {
        self.tokens.pop().map_or(Token::End, |(_, token)| token)
    }

    fn offset(&self) -> usize {
        self.tokens.last().map_or(self.end, |(offset, _)| *offset)
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { offset: self.offset(), message: message.into() }
    }
}
