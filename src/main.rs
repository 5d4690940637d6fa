fn main() -> std::process::ExitCode {
    rankwatch::cli::main()
}
