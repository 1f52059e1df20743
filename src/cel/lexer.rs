//! Text to tokens.

use super::value::Value;

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

#[derive(Clone, Debug)]
pub enum Token<'a> {
    Name(&'a str),
    /// A field's name in backticks, as in ``labels.`my-key` ``.
    EscapedName(&'a str),
    Symbol(&'static str),
    /// Unsigned, because the magnitude of the least integer is not an integer.
    Integer(u64),
    Literal(Value),
    End,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn describe(&self, source: &str) -> String {
        let position = source.char_indices().take_while(|(offset, _)| *offset < self.offset).count() + 1;
        format!("CEL, at character {position}: {}", self.message)
    }
}

/// Each token with its offset in bytes.
pub fn tokenize(source: &str) -> Result<Vec<(usize, Token<'_>)>, SyntaxError> {
    let mut lexer = Lexer { rest: source };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks();
        if lexer.rest.is_empty() {
            return Ok(tokens);
        }
        let offset = source.len() - lexer.rest.len();
        tokens.push((offset, lexer.token().map_err(|message| SyntaxError { offset, message: message.to_owned() })?));
    }
}

struct Lexer<'a> {
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    fn skip_blanks(&mut self) {
        self.take_while(|c| c.is_ascii_whitespace());
        while self.eat("//") {
            self.take_while(|c| c != '\n');
            self.take_while(|c| c.is_ascii_whitespace());
        }
    }

    fn token(&mut self) -> Result<Token<'a>, &'static str> {
        if self.digit_after("") || self.digit_after(".") {
            return self.number();
        }
        if self.eat("`") {
            let name = self.take_while(|c| c.is_ascii_alphanumeric() || "_.-/ ".contains(c));
            let is_closed = self.eat("`");
            return if is_closed && !name.is_empty() {
                Ok(Token::EscapedName(name))
            } else {
                Err("a name in backticks may hold only letters, digits, spaces and _ . - /")
            };
        }
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        if let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.rest.starts_with(quote))
            && let prefix @ ("" | "r" | "b" | "br") = word.to_ascii_lowercase().as_str()
        {
            return self.quoted(quote, prefix.contains('r'), prefix.contains('b')).map(Token::Literal);
        }
        Ok(match word {
            "" => Token::Symbol(SYMBOLS.into_iter().find(|symbol| self.eat(symbol)).ok_or("unexpected character")?),
            "in" => Token::Symbol("in"),
            "true" => Token::Literal(Value::Bool(true)),
            "false" => Token::Literal(Value::Bool(false)),
            "null" => Token::Literal(Value::Null),
            name => Token::Name(name),
        })
    }

    fn number(&mut self) -> Result<Token<'a>, &'static str> {
        const MALFORMED: &str = "the number is malformed or out of range";
        let start = self.rest;
        let radix = if self.eat("0x") { 16 } else { 10 };
        let digits = self.take_while(|c| c.is_digit(radix));
        let fraction = self.eat_digits_after(&["."]);
        let exponent = self.eat_digits_after(&["e", "E", "e+", "E+", "e-", "E-"]);
        if fraction || exponent {
            let (text, _) = start.split_at(start.len() - self.rest.len());
            let number = text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(MALFORMED)?;
            return Ok(Token::Literal(Value::Double(number)));
        }
        let number = u64::from_str_radix(digits, radix).map_err(|_| MALFORMED)?;
        Ok(if self.eat("u") || self.eat("U") { Token::Literal(Value::Uint(number)) } else { Token::Integer(number) })
    }

    fn quoted(&mut self, quote: &str, raw: bool, is_bytes: bool) -> Result<Value, &'static str> {
        const UNCLOSED: &str = "the string is not closed";
        self.eat(quote);
        let mut bytes = Vec::new();
        while !self.eat(quote) {
            let character = match self.next().ok_or(UNCLOSED)? {
                '\n' | '\r' if quote.len() == 1 => return Err(UNCLOSED),
                '\\' if !raw => {
                    let escaped = self.escape().ok_or(r"the string has an unknown escape; write \\ for a backslash")?;
                    if is_bytes {
                        bytes.push(u8::try_from(escaped).map_err(|_| "an escape in bytes must be one byte")?);
                        continue;
                    }
                    escaped
                }
                plain => plain,
            };
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        Ok(if is_bytes { Value::Bytes(bytes.into()) } else { String::from_utf8_lossy(&bytes).as_ref().into() })
    }

    fn escape(&mut self) -> Option<char> {
        if self.rest.starts_with(['0', '1', '2', '3']) {
            return self.code_point(3, 8);
        }
        match self.next()? {
            'a' => Some('\x07'),
            'b' => Some('\x08'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            'x' | 'X' => self.code_point(2, 16),
            'u' => self.code_point(4, 16),
            'U' => self.code_point(8, 16),
            itself @ ('\\' | '?' | '"' | '\'' | '`') => Some(itself),
            _ => None,
        }
    }

    fn code_point(&mut self, digits: usize, radix: u32) -> Option<char> {
        char::from_u32((0..digits).try_fold(0, |code, _| Some(code * radix + self.next()?.to_digit(radix)?))?)
    }

    fn digit_after(&self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    }

    fn eat_digits_after(&mut self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.digit_after(prefix) && self.eat(prefix))
            && !self.take_while(|c| c.is_ascii_digit()).is_empty()
    }

    fn eat(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}
