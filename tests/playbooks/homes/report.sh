# Sourced by bash or zsh, to write down in the folder $1 all that the shell has. It shares no code with login_check.
if [ -n "${ZSH_VERSION-}" ]; then
    eval 'for name in ${(k)functions}; do printf "%s\0%s\0" $name "$functions[$name]"; done >|$1/functions
          for name in ${(k)aliases}; do printf "%s\0%s\0" $name "$aliases[$name]"; done >|$1/aliases'
else
    for name in $(compgen -A function); do printf '%s\0' "$name"; declare -f -- "$name"; printf '\0'; done >|"$1/functions"
    for name in $(compgen -a); do printf '%s\0%s\0' "$name" "${BASH_ALIASES[$name]}"; done >|"$1/aliases"
fi
{
    printf '%s\0' prompt "${PS1-}" name "$(cat /proc/$$/comm)" local "${MY_LOCAL-}" loads "${MY_LOADS-}"
    printf '%s\0' conda "$(command -v conda >/dev/null && conda activate "$HOME/.conda/envs/mine" && echo "$CONDA_DEFAULT_ENV")"
    printf '%s\0' module "$(command -v module >/dev/null && module load extra && echo "$EXTRA_LOADED")"
} >|"$1/shell"
