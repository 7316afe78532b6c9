//! The terminal, which is put back as it was on every way out, a panic included.

use std::{
    io::{self, BufWriter, Stdout},
    mem::ManuallyDrop,
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor::Show,
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture},
    execute,
    terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode},
};
use ratatui::{Terminal, backend::CrosstermBackend};

use super::console::Console;

/// ratatui's own drop prints when it fails, which panics on a terminal that has hung up.
pub struct Screen {
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_mouse: bool,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let (report, drawing) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            // A panic on any other thread is caught, and shows as a gap while the console goes on.
            if std::thread::current().id() == drawing {
                restore();
                report(panic);
            } else {
                tracing::error!("{panic}");
            }
        }));
        let terminal =
            Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        let screen = Self { terminal: ManuallyDrop::new(terminal), has_mouse: false };
        enable_raw_mode()?;
        // With brackets a paste arrives as one event, and cannot pass for typing.
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, console: &mut Console) -> io::Result<()> {
        match (std::mem::replace(&mut self.has_mouse, console.uses_mouse()), self.has_mouse) {
            (false, true) => execute!(io::stdout(), EnableMouseCapture)?,
            (true, false) => execute!(io::stdout(), DisableMouseCapture)?,
            _ => {}
        }
        self.terminal.draw(|frame| console.draw(frame.buffer_mut())).map(drop)
    }

    pub fn copy(text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let _ = disable_raw_mode();
    let _ = execute!(
        io::stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        Show
    );
}
