//! The real binary on a pseudo-terminal.

use std::{
    io::{Read, Write},
    sync::{Arc, Mutex},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, Home, until};

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    /// The screen, and every byte that made it.
    output: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn open(home: &Home, arguments: &str, size: (u16, u16)) -> Self {
        Self::of(BINARY, home, arguments, size)
    }

    pub fn of(binary: &str, home: &Home, arguments: &str, (cols, rows): (u16, u16)) -> Self {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(binary);
        command.env_clear();
        command.args(arguments.split_whitespace());
        command.cwd(home.folder.path());
        home.variables.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let output = Arc::new(Mutex::new((
            vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            Vec::new(),
        )));
        let (mut reader, seen) = (pair.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let (screen, bytes) = &mut *seen.lock().unwrap();
                screen.process(&chunk[..length]);
                bytes.extend(&chunk[..length]);
            }
        });
        Self { child, keyboard: pair.master.take_writer().unwrap(), output, master: pair.master }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn screen(&self) -> String {
        self.output.lock().unwrap().0.screen().contents()
    }

    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().1).into()
    }

    pub fn is_echo_off(&self) -> bool {
        !format!("{:?}", self.master.get_termios().unwrap().local_flags)
            .split(['(', '|', ' ', ')'])
            .any(|flag| flag == "ECHO")
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub async fn shows(&self, words: &str) {
        until(async || {
            self.screen()
                .contains(words)
                .then_some(())
                .ok_or(format!("no `{words}` on:\n{}", self.screen()))
        })
        .await;
    }

    /// Waits for the end, checks that the terminal is as it was, and returns the exit code.
    pub async fn ends(&mut self) -> u32 {
        let status =
            until(async || self.child.try_wait().unwrap().ok_or("it still runs".to_string())).await;
        until(async || {
            let (parser, _) = &*self.output.lock().unwrap();
            let screen = parser.screen();
            let is_restored = !screen.alternate_screen()
                && !screen.hide_cursor()
                && !screen.bracketed_paste()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None;
            is_restored.then_some(()).ok_or("the terminal was not restored".to_string())
        })
        .await;
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
        }
    }
}
