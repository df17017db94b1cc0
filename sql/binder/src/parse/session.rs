//! Statements about the connection: transactions, their locks and snapshots, settings and prepared statements.

use fulmar_state::TableLock;
use fulmar_types::{Error, Result, SqlState, quote_identifier};

use super::cursor::Cursor;
use crate::statement::SettingChange;
use crate::{Discard, Isolation, LockTables, SessionCommand, TransactionModes};

/// Settings that SQL has a phrase for.
const PHRASES: [(&str, &str); 3] = [
    ("time zone", "timezone"),
    ("transaction isolation level", "transaction_isolation"),
    ("session authorization", "session_authorization"),
];

const LOCK_MODES: [(&str, TableLock); 8] = [
    ("access share mode", TableLock::AccessShare),
    ("row share mode", TableLock::RowShare),
    ("row exclusive mode", TableLock::RowExclusive),
    ("share update exclusive mode", TableLock::ShareUpdateExclusive),
    ("share mode", TableLock::Share),
    ("share row exclusive mode", TableLock::ShareRowExclusive),
    ("exclusive mode", TableLock::Exclusive),
    ("access exclusive mode", TableLock::AccessExclusive),
];

impl Cursor {
    pub fn session_command(&mut self) -> Result<SessionCommand> {
        self.refuse(&["commit prepared", "rollback prepared"])?;
        if self.eat("set constraints all") {
            self.eat_any(&["deferred", "immediate"]).ok_or_else(|| self.unexpected())?;
            Ok(SessionCommand::SetConstraints)
        } else if self.at("set constraints") {
            Err(self.unsupported("deferring a constraint"))
        } else if self.eat("start transaction") {
            Ok(SessionCommand::Begin { modes: self.transaction_modes()?, start: true })
        } else if self.eat("begin") {
            self.eat_any(&["work", "transaction"]);
            Ok(SessionCommand::Begin { modes: self.transaction_modes()?, start: false })
        } else if let Some(word) = self.eat_any(&["commit", "end", "rollback", "abort"]) {
            self.eat_any(&["work", "transaction"]);
            if word == "rollback" && self.eat("to") {
                return self.savepoint_name().map(SessionCommand::RollbackTo);
            }
            let chain = self.eat_any(&["and chain", "and no chain"]) == Some("and chain");
            let commits = matches!(word, "commit" | "end");
            Ok(if commits { SessionCommand::Commit { chain } } else { SessionCommand::Rollback { chain } })
        } else if self.eat("savepoint") {
            Ok(SessionCommand::Savepoint(self.name()?.value))
        } else if self.eat("release") {
            self.savepoint_name().map(SessionCommand::Release)
        } else if self.eat("lock") {
            self.lock_tables().map(SessionCommand::Lock)
        } else if self.eat("create snapshot") {
            let if_not_exists = self.eat("if not exists");
            Ok(SessionCommand::CreateSnapshot { name: self.name()?.value, if_not_exists })
        } else if self.eat("drop snapshot") {
            let if_exists = self.eat("if exists");
            Ok(SessionCommand::DropSnapshot { name: self.name()?.value, if_exists })
        } else if self.eat("set") {
            self.set()
        } else if self.eat("reset") {
            self.setting_or_all().map(SessionCommand::Reset)
        } else if self.eat("show") {
            self.setting_or_all().map(SessionCommand::Show)
        } else if self.eat("close") {
            Ok(SessionCommand::Close(if self.eat("all") { None } else { Some(self.name()?.value) }))
        } else if self.eat("unlisten") {
            if !self.eat("*") {
                self.name()?;
            }
            Ok(SessionCommand::Unlisten)
        } else if self.eat("deallocate") {
            if self.spelling(1) != ";" {
                self.eat("prepare");
            }
            Ok(SessionCommand::Deallocate(if self.eat("all") { None } else { Some(self.name()?.value) }))
        } else {
            self.expect("discard")?;
            Ok(SessionCommand::Discard(match self.eat_any(&["all", "plans", "sequences", "temp", "temporary"]) {
                Some("all") => Discard::All,
                Some("plans") => Discard::Plans,
                Some("sequences") => Discard::Sequences,
                Some(_) => Discard::Temp,
                None => return Err(self.unexpected()),
            }))
        }
    }

    /// `None` unless SET or RESET comes next.
    pub fn setting_change(&mut self) -> Result<Option<SettingChange>> {
        if self.eat("reset") {
            return Ok(Some(SettingChange::Reset(self.setting_or_all()?)));
        }
        if !self.eat("set") {
            return Ok(None);
        }
        Ok(Some(match self.assignment()? {
            (name, Some(text)) => SettingChange::Set { name, text },
            (name, None) => SettingChange::Reset(Some(name)),
        }))
    }

    fn savepoint_name(&mut self) -> Result<String> {
        if self.spelling(1) != ";" {
            self.eat("savepoint");
        }
        Ok(self.name()?.value)
    }

    fn lock_tables(&mut self) -> Result<LockTables> {
        self.eat("table");
        let tables = self.list(|cursor| {
            cursor.eat("only");
            let first = cursor.name()?.value;
            Ok(if cursor.eat(".") { (Some(first), cursor.label()?.value) } else { (None, first) })
        })?;
        let mut mode = TableLock::AccessExclusive;
        if self.eat("in") {
            let named = LOCK_MODES.into_iter().find(|(phrase, _)| self.eat(phrase));
            mode = named.ok_or_else(|| self.unexpected())?.1;
        }
        Ok(LockTables { tables, mode, nowait: self.eat("nowait") })
    }

    fn transaction_modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        let mut more = !self.at(";");
        while more {
            if let Some(access) = self.eat_any(&["read only", "read write"]) {
                modes.read_only = Some(access == "read only");
            } else if let Some(phrase) = self.eat_any(&["deferrable", "not deferrable"]) {
                modes.deferrable = Some(phrase == "deferrable");
            } else {
                self.expect("isolation level")?;
                let levels = [
                    ("read uncommitted", Isolation::ReadUncommitted),
                    ("read committed", Isolation::ReadCommitted),
                    ("repeatable read", Isolation::RepeatableRead),
                    ("serializable", Isolation::Serializable),
                ];
                let level = levels.into_iter().find(|(phrase, _)| self.eat(phrase));
                modes.isolation = Some(level.ok_or_else(|| self.unexpected())?.1);
            }
            more = self.eat(",") || !self.at(";");
        }
        Ok(modes)
    }

    fn some_transaction_modes(&mut self) -> Result<TransactionModes> {
        if self.at(";") { Err(self.unexpected()) } else { self.transaction_modes() }
    }

    fn setting_or_all(&mut self) -> Result<Option<String>> {
        if self.eat("all") {
            return Ok(None);
        }
        match PHRASES.iter().find(|(phrase, _)| self.eat(phrase)) {
            Some((_, name)) => Ok(Some((*name).into())),
            None => self.setting_name().map(Some),
        }
    }

    fn setting_name(&mut self) -> Result<String> {
        let parts: Vec<_> = self.qualified_name()?.into_iter().map(|part| part.value.to_ascii_lowercase()).collect();
        Ok(parts.join("."))
    }

    fn assigns(&self) -> bool {
        matches!(self.spelling(1), "=" | "to" | ".")
    }

    fn set(&mut self) -> Result<SessionCommand> {
        let scoped = !self.assigns() && !matches!(self.spelling(1), "characteristics" | "authorization");
        let local = scoped && self.eat_any(&["local", "session"]) == Some("local");
        if self.eat("session characteristics as transaction") {
            return self.some_transaction_modes().map(SessionCommand::SetTransactionDefaults);
        }
        if !self.assigns() && self.eat("transaction") {
            self.refuse(&["snapshot"])?;
            return self.some_transaction_modes().map(SessionCommand::SetTransaction);
        }
        self.assignment().map(|(name, text)| SessionCommand::Set { name, text, local })
    }

    /// A setting's name, and its text unless that is DEFAULT.
    fn assignment(&mut self) -> Result<(String, Option<String>)> {
        let phrases = ["time zone", "session authorization", "names", "schema", "role", "xml option"];
        let name = match if self.assigns() { None } else { self.eat_any(&phrases) } {
            Some("time zone") => return Ok(("timezone".into(), self.zone()?)),
            Some("names") => "client_encoding".into(),
            Some("schema") => "search_path".into(),
            Some("xml option") => "xmloption".into(),
            Some(phrase) => phrase.replace(' ', "_"),
            None => {
                let name = self.setting_name()?;
                self.refuse(&["from current"])?;
                self.eat_any(&["=", "to"]).ok_or_else(|| self.unexpected())?;
                name
            }
        };
        if self.eat("default") {
            return Ok((name, None));
        }
        let items = self.list(Self::plain_value)?;
        let text = match (name.as_str(), &items[..]) {
            ("search_path" | "temp_tablespaces", _) => {
                items.iter().map(|item| quote_identifier(item)).collect::<Vec<_>>().join(", ")
            }
            ("datestyle", _) | (_, [_]) => items.join(", "),
            _ => {
                return Err(Error::new(SqlState::InvalidParameterValue, format!("SET {name} takes only one argument")));
            }
        };
        Ok((name, Some(text)))
    }

    fn zone(&mut self) -> Result<Option<String>> {
        if self.eat_any(&["local", "default"]).is_some() {
            return Ok(None);
        }
        if !self.eat("interval") {
            return self.plain_value().map(Some);
        }
        let offset = self.string()?;
        let unit = self.eat_any(&["hour to minute", "hour"]).filter(|_| !offset.contains(':'));
        let unit = unit.map_or("", |fields| if fields == "hour" { " hour" } else { " minute" });
        Ok(Some(format!("INTERVAL '{offset}{unit}'")))
    }
}
