/// It takes memory in large pages. Being handed small ones was a third of a long command's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    // SAFETY: No other thread has been started yet.
    unsafe { forgeplan::sys::host::remove_empty_variables() };
    color_eyre::install()?;
    forgeplan::main()
}
