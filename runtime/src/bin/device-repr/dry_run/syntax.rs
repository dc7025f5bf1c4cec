//! Splits an argument such as `{y=out:4000, {1, 2}}` at its braces, commas and equals signs.

const MAX_DEPTH: usize = 32;

/// Where a shell has taken a list apart, its pieces arrive as arguments of their own.
pub const QUOTE_BRACES: &str = "put a list in quotes, as in '{out:4000, 1000}', since a shell \
                                splits and expands unquoted braces";

pub enum Written<'a> {
    Value(&'a str),
    List(Vec<Item<'a>>),
}

pub struct Item<'a> {
    pub name: Option<&'a str>,
    pub written: Written<'a>,
}

pub fn parse(text: &str) -> Result<Written<'_>, String> {
    let (opened, closed) = (text.matches('{').count(), text.matches('}').count());
    if opened != closed {
        return Err(format!(
            "the braces do not balance, with {opened} `{{` and {closed} `}}`; close each list, and \
             {QUOTE_BRACES}"
        ));
    }
    let mut rest = text;
    let written = value_or_list(&mut rest, 0)?;
    match rest.trim() {
        "" => Ok(written),
        rest => Err(format!(
            "`{rest}` follows the argument; put all of a struct's fields in one pair of braces"
        )),
    }
}

fn value_or_list<'a>(rest: &mut &'a str, depth: usize) -> Result<Written<'a>, String> {
    if !skip(rest, '{') {
        return match word(rest) {
            "" if rest.is_empty() => Err("a value is missing; write _ if it is not known".into()),
            "" => Err(format!("a value is missing before `{rest}`; write _ if it is not known")),
            value => Ok(Written::Value(value)),
        };
    }
    if depth == MAX_DEPTH {
        return Err(format!(
            "lists are nested more than {MAX_DEPTH} deep; write _ for the innermost ones"
        ));
    }
    let mut items: Vec<Item> = Vec::new();
    while !skip(rest, '}') {
        let name = name(rest);
        if let Some(name) = name
            && items.iter().any(|item| item.name == Some(name))
        {
            return Err(format!("`{name}` is given twice; remove one"));
        }
        items.push(Item { name, written: value_or_list(rest, depth + 1)? });
        if !skip(rest, ',') && !rest.starts_with('}') {
            return Err(format!(
                "expected `,` or `}}` before `{rest}`; write a list as {{1, 2}} or {{x=1, y={{2, 3}}}}"
            ));
        }
    }
    Ok(Written::List(items))
}

/// Takes `name=`, or C's `.name=`, if that comes next.
fn name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut after = *rest;
    let name = word(&mut after).trim_start_matches('.');
    (!name.is_empty() && skip(&mut after, '=')).then(|| {
        *rest = after;
        name
    })
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let word;
    (word, *rest) = rest.split_at(rest.find(['{', '}', ',', '=']).unwrap_or(rest.len()));
    word.trim()
}

/// Takes any spaces, and then `mark` if that comes next.
fn skip(rest: &mut &str, mark: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}
