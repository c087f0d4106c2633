"""All that the search for secrets knows of services, programs and file formats.

Each pattern must take linear time on any text. So a repetition either has an upper bound, or is possessive and cannot
start again inside what it has consumed. Write a possessive group as `(?>...)`: Python 3.11 gets `(...)*+` wrong.
"""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    """What a label promises. The weaker the promise, the more a value must look like a secret."""

    PASSWORD = auto()  # may be any text
    KEY = auto()  # may be any one word that is not short
    PERHAPS = auto()  # only a random value counts


# Labels, by how they end. A label is matched in lower case, with its words joined by `_`.
LABELS = {
    Kind.PASSWORD: r"""
        pass_?(?:words?|wd|phrase|code) | pa?s?s?wd | psk | mnemonic | (?:seed|recovery)_phrase | masterauth
        | (?<![a-z])(?:require|store|key|db|root|bind|ssh|admin|user|smtp|ftp|sql)?(?:pass|pw)
        | (?:card|sim|user|admin|token|access|security)_pin | community_string | r[ow]community
        | 密码 | 口令 | 授权码 | 提取码 | 助记词
    """,
    Kind.KEY: r"""
        secret(?:_?id)? | token | credentials? | access_?key_id | (?:recovery|backup|auth|access|app)_?code
        | (?:api|access|account|secret|private|priv|auth|app|master|encrypt(?:ion)?|sign(?:ing)?|licen[sc]e|shared|aes
            |des|hmac|jwt|mch|pay|subscription)_?key
        | 密钥 | 秘钥 | 私钥 | 令牌 | 凭证
    """,
    Kind.PERHAPS: r"""
        keys? | tokens | secrets | auth(?:orization)? | salt | pepper | signature | cookie | sessid | sessdata | seed
        | (?<![a-z])(?:[as]k|sig|sign|iv|pat|sid|sas|jwt|t?otp|hmac|bearer|ticket|license|serial)
        | (?:pass(?:word|wd)?|secret|token|api_?key|credential)_.* | 盐值 | 签名 | 激活码
    """,
}
# Some part of every label above, for a quick search.
HINTS = (
    "pass|pw|pswd|psk|pin|phrase|mnemonic|community|secret|token|cred|key|auth|code|salt|pepper|sig|cookie|sess|seed"
    "|ak|sk|iv|pat|sid|sas|jwt|otp|hmac|bearer|ticket|license|serial"
    "|密码|口令|授权码|提取码|助记词|密钥|秘钥|私钥|令牌|凭证|盐值|签名|激活码"
)
# Words at a label's end that do not change what it holds.
QUALIFIERS = r"\d+|v|value|data|str|string|text|plain|raw|b|base|hex|enc|prod(?:uction)?|dev|test|live|staging|old|new"
# Labels of values that are random and no secret.
LABELS_OF_IDS = r"""
    (?<![a-z])(?:ids?|u?uid|guid|sha\w*|md|rev|ref|arn|etag|tag|name|nonce|sn) | hash | digest | checksum | integrity
    | commit | revision | fingerprint | thumbprint | version | address | (?:file|path|dir|ur[il]|endpoint)
    | (?:public|pub|publishable|site|host|cache|idempotency|partition|sort|row|object|routing|gpg)_?key
    | (?:page|next|continuation|sync|resume)_?token
"""
# In a place that holds credentials, these are harmless unless their value is random.
HARMLESS_LABELS = r"""
    host | port | user | name | login | database | env(?:ironment)? | mode | level | region | zone | bucket | home
    | lang(?:uage)? | locale | driver | connection | timeout | type | kind | model | mail | namespace | context
    | server | format | output | domain | prefix | engine | provider | charset | encoding | editor | channel | profile
    | shell | cluster
    | (?<![a-z])(?:db|tz|term|colors|options|opts|from|schema|queue|scope|algorithm|protocol|title|description|lc_.*)
"""

# Files and commands that give credentials, where any value counts unless it is plainly harmless.
CREDENTIAL_FILES = r"""
    \.env(?:rc)?(?:\.(?!example|sample|template|dist)[\w-]{1,20}){0,2}
    | [\w.-]{1,60}\.(?:env|tfvars|pem|key|token|secret)
    | [._]netrc | \.?pgpass(?:\.conf)? | \.(?:npmrc|pypirc|htpasswd|git-credentials|s3cfg|ossutilconfig|vault-token)
    | \.my(?:login)?\.cnf | \.dev\.vars | kubeconfig[\w.-]{0,30} | \.kube[/\\]config | \.docker[/\\]config\.json
    | \.?(?:credentials?|creds|secrets?|passwords?|tokens?|keys|cookies)
        (?:[._-](?:local|prod|production|dev))?(?:\.(?:ya?ml|json|toml|ini|txt|csv|properties))?
    | \.?secrets[/\\][\w.-]{1,60} | [\w.-]{0,40}(?:password|passwd|_pass|token|api_?key|accesskeys?)\.(?:txt|csv)
    | id_(?:rsa|dsa|ecdsa|ed25519) | auth\.json | rclone\.conf | wg\d\.conf | etc/shadow | proc/\w{1,10}/environ
    | (?:chap|pap)-secrets | ipsec\.secrets | gh[/\\]hosts\.yml
"""
COMMANDS_THAT_PRINT_FILES = (
    "cat|head|tail|less|more|bat|nl|[ef]?grep|rg|sed|awk|cut|sort|strings|base64|jq|yq|diff|show|type|gc|Get-Content"
)
CREDENTIAL_COMMANDS = r"""
    (?:env|export(?:\ -p)?|declare\ -[px]+|^set)\ {0,3}(?:$|[|;&)'"]) | printenv | (?:gci|dir|ls|Get-ChildItem)\ env:
    | (?:kubectl|oc|k)\ [^|;&]{0,80}?(?:(?:get|describe)\ secret|config\ view|create\ token)
    | vault\ (?:kv\ get|read|login|token|operator\ init) | (?:heroku\ config|doppler\ secrets|railway\ variables)
    | (?:get-secret-value|get-login-password|get-parameter|create-access-key|assume-role|get-session-token)
    | (?:print|get)-(?:access|identity)-token | secrets\ versions\ access | keyvault\ secret\ show | keys\ list
    | auth\ token | credential\ fill | find-(?:generic|internet)-password | pass\ show | op\ (?:read|item\ get)
    | sops\ (?:-d|--decrypt) | ansible-vault\ view | credentials:show | openssl\ rand | pwgen | wg\ (?:gen|showconf)
    | echo\ "?\$\{?\w{0,40}(?:KEY|TOKEN|SECRET|PASS)
"""
# In these a word after `password:` is the password. In source code it is a variable.
SETTINGS_FILES = r"\.(?:ya?ml|toml|ini|cfg|conf|cnf|config|properties|xml|plist|service|env\.\w+)|Dockerfile"
SOURCE_FILES = r"\.(?:py|[cm]?[jt]sx?|vue|go|rs|java|kt|scala|swift|dart|rb|php|cs|c|cc|cpp|h|hpp|lua|ex|exs|tf)"

# Keys that tell themselves by their prefix, wherever they stand.
PREFIXED_KEYS = r"""
    (?:sk|xai|pplx|tvly|nvapi|glpat|pypi|xox[abeprs]|xapp|GOCSPX|ms)-[\w-]{16,}+  # DeepSeek, OpenAI, GitLab, Slack
    | (?:gh[pousr]|github_pat|hf|npm|gsk|r8|whsec|dop_v1|shp(?:at|ss)|glsa|dckr_pat|ntn|sbp|lin_api)_\w{20,}+
    | [a-z]{2,10}_(?<!pk_)(?:live|test|sk|pat|api|key|token|secret)_[A-Za-z0-9]{16,}+  # Stripe, and those who follow it
    | (?:AKIA|ASIA)[0-9A-Z]{16}\b | LTAI[0-9A-Za-z]{12,24}\b | AK(?:ID|LT)[0-9A-Za-z]{28,60}\b  # the large clouds
    | AIza[\w-]{35} | ya29\.[\w.-]{30,}+ | SG\.[\w-]{20,40}\.[\w-]{30,}+ | hv[sb]\.[\w-]{24,}+ | bce-v3/[\w/-]{30,}+
    | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b  # Zhipu
    | SEC[0-9a-f]{64}\b  # DingTalk
    | AGE-SECRET-KEY-\w{40,}+
    | eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]*+  # a JSON web token
    | LS0tLS1CRUdJT[\w+/=]{40,}+  # a PEM file in base64
"""


class Join(Enum):
    """How sure it is that a word after a label is its value."""

    LITERAL = auto()  # in this syntax a word without quotes is text
    ASSIGNS = auto()  # it may be text, or a variable
    QUOTED = auto()  # only text in quotes counts
    SAYS = auto()  # in a sentence
    SPACE = auto()


class Separator(NamedTuple):
    """What stands between a label and its value. The first one that fits counts."""

    join: Join
    pattern: str
    around: str = ""  # what must stand at the label's start, which is marked by §


_Q = r"""(?:\\{0,3}["'`])"""  # a quote, which may be escaped
_BREAK = r"(?>(?:\s|\\[nr]){1,60})(?:(?:Line )?\d{1,7}[:\t] {0,60}+)?"  # dsh numbers the lines that its tools show
SEPARATORS = (
    # A pair of name and value: Kubernetes, .NET, Spring, Terraform, Hadoop and property lists.
    Separator(Join.LITERAL, rf"{_Q}?,?(?:{_BREAK})?{_Q}?(?:\w{{1,20}}:)?(?i:value){_Q}? ?[:=] ?"),
    Separator(Join.QUOTED, r'" \{[^{}]{0,200}?default {1,20}= ', around='variable "§'),
    Separator(Join.LITERAL, rf"</(?:key|name|param-name)>(?:{_BREAK})?<(?:string|value|param-value)>"),
    # XML.
    Separator(Join.LITERAL, r"(?: [^<>\n]{0,100})?>(?:<!\[CDATA\[)?(?=[^<\n]{1,500}<)", around=r"<(?:\w+:)?§"),
    Separator(Join.LITERAL, r'">(?=[^<\n]{1,500}</(?:string|entry|prop\w*|param\w*)>)', around='(?:name|key)="§'),
    Separator(Join.LITERAL, rf": [|>][-+]?{_BREAK}"),  # a block in YAML
    Separator(Join.LITERAL, ":-?(?![?+])", around=r"\$\{§"),  # the default of a variable
    Separator(Join.LITERAL, "[= ]", around=r"""(?:^|[\s"'`\[])§-"""),  # a command's option
    Separator(Join.LITERAL, "=(?![ =>])", around=r"(?:[;?&]|\w=[^\s,]{1,60} )§"),  # an address or a connection string
    Separator(Join.LITERAL, ":(?! )", around="-pass(?:in|out)? §"),  # openssl
    Separator(Join.LITERAL, " {1,8}", around=r"\b(?:ENV|setx|SetEnv|setenv|(?i:config set)|machine .* login \S+) §"),
    Separator(Join.QUOTED, rf"{_Q}?[)\]]? ?(?:\|\||\?\?|\?:|or) (?!`)"),  # a default in code
    Separator(Join.QUOTED, rf"{_Q}, ?(?:default=)?", around=rf"\( ?{_Q}§"),  # `define("PASSWORD", "...")`
    Separator(Join.QUOTED, r"\(", around=r"§\S*(?:\b(?:[sS]et|[wW]ith)[A-Z]|\.(?:password|secret|apiKey)$)"),
    Separator(Join.QUOTED, r"(?:\[\d{0,4}\]|\??: ?[\w&' ]{1,20}| string) {0,8}= {0,8}"),  # after a type
    Separator(Join.QUOTED, rf"{_Q}?\]? {{0,40}}(?:===?|!==?|:=|=>|<-|\?=) {{0,8}}"),
    Separator(Join.SAYS, r"(?:\*\*)?[^\x00-\x7f，。]{0,8}? ?(?:[是为成：]|就用|用的?)[ ：:]{0,3}(?:\*\*)?"),
    Separator(Join.ASSIGNS, rf"(?:{_Q}\]?|\*\*)?[ \t]{{0,40}}+[:=](?:\*\*(?= ))?[ \t]{{0,40}}+"),
    Separator(Join.SAYS, r"(?: (?:for|of|on) [^\n,]{1,50}?)? (?:is|was|(?:should|will) be)(?: now| still| just)?:? "),
    Separator(Join.SPACE, r"[ \t]{1,40}+"),
)


class Place(NamedTuple):
    """A syntax in which a value is a secret, whatever it looks like."""

    starts: str  # plain texts in lower case, between `|`. They are found in any case.
    rest: str  # the pattern of what follows. The last of its groups that took part is the secret.
    is_random: bool = False  # then only a random value counts


_WORD = r"""(?:\\?"([^"\\\n]{1,200})|'([^'\n]{1,200})|([^\s"'`\\;|&-][^\s"'`\\;|]{0,200}))"""  # as a shell reads it
_OPTIONS = r"(?= )(?:[^\n|;]|(?<=\\)\n){0,300}?(?<= )"  # of a command, up to the one that matters
_TEXT = r"""(?:\\?"([^"\\\n]{1,200})|'([^'\n]{1,200}))"""
_ARGUMENT = r"(?>(?:[^(),\n]|\([^()\n]{0,100}\)){1,200}), ?"
_AFTER_A_SLASH = r"(?: ?/ |/(?=[A-Z]))((?=[A-Za-z]{0,30}[0-9!@#$%^&*])[A-Za-z0-9!@#$%^&*_+-]{6,60}+)(?![./]\w)"
_PEM_END = r"(?:\s|\\n){0,8}(?:\d{1,7}: )?-----"

PLACES = (
    Place("private key", rf"(?: BLOCK)?-----{_BREAK}((?>(?:(?!{_PEM_END})[\s\S]){{1,20000}})){_PEM_END}END"),
    Place("private key", rf"(?: BLOCK)?-----{_BREAK}([\w+/=]{{20,}}+(?>(?:{_BREAK}[\w+/=]{{20,}}+)*))"),  # cut off
    Place("$2a$|$2b$|$2y$|$apr1$|$1$|$5$|$6$|$y$|$argon2", r"([\w$=,./+]{20,}+)"),  # the hash of a password
    Place(":aa", r"(?<=\d{8}:AA)([\w-]{33})"),  # Telegram
    # Addresses.
    Place("://", r"""[^\s:/"'\\]{0,200}:([^\s/"'\\]{1,200})@[\w\[]"""),
    Place("://", r"([\w-]{16,200})@", is_random=True),
    Place(":", r"""([^\s:"']{1,200})@tcp\("""),
    Place("hook", r"""[^\s"'?]{0,120}/([\w-]{16,}+)""", is_random=True),
    Place("?code=|&code=", r"([\w%.=-]{16,}+)", is_random=True),
    Place(":5432:|:5433:|:6432:|:*:", r"[\w*-]{1,64}:[A-Za-z][\w-]{0,64}:(\S{1,200})"),  # .pgpass
    Place("sqlplus |expdp |impdp |rman target |oracle:thin:", r"(?:-\w )?\w{1,30}/([^\s@]{1,60})"),
    # Headers.
    Place("authorization", r"""[\\"':=, \]>]{1,8}(?i:basic|bearer|token|apikey|appcode|bot) ([\w.~+/=:-]{8,}+)"""),
    Place("bearer |basic ", r"([\w.~+/=-]{12,}+)", is_random=True),
    # Commands.
    Place("mysql|mariadb|7z|rar", rf"\w{{0,8}}{_OPTIONS}-p{_WORD}"),
    Place("docker login|podman login|registry login|az login|oc login|mongo", rf"\w{{0,8}}{_OPTIONS}-p {_WORD}"),
    Place("sqlcmd|bcp|ipmitool|zip|mosquitto_pub|mosquitto_sub", rf"{_OPTIONS}-P {_WORD}"),
    Place("redis-cli|valkey-cli", rf"{_OPTIONS}-a {_WORD}"),
    Place("ldap", rf"\w{{3,6}}{_OPTIONS}-w {_WORD}"),
    Place("openssl", rf"{_OPTIONS}-[kK] {_WORD}"),
    Place("secret set", rf"{_OPTIONS}(?:-b|--body) {_WORD}"),
    Place("sshpass -p", rf" ?{_WORD}"),
    Place(
        "curl|wget|http|lftp|smbclient",
        rf"""{_OPTIONS}(?:-[uUa]|--(?:proxy-)?user|--auth)[ =]?["']?[^\s:%,"']{{0,80}}[:%,]([^\s"'`\\]{{1,200}})""",
    ),
    Place("echo ", rf"(?:-n )?{_WORD}\\?[\"']? ?\| ?(?:sudo -k?S|[^|\n]{{0,200}}(?:-stdin|chpasswd))"),
    Place("htpasswd -", rf"\w{{0,4}}b\w{{0,4}} \S{{1,200}} \S{{1,80}} {_WORD}"),
    Place("net user |rabbitmqctl add_user ", rf"\S{{1,80}} {_WORD}"),
    Place("mc alias set|mc config host add", rf"(?: \S{{1,200}}){{3}} {_WORD}"),
    Place("convertto-securestring ", rf"(?:-String )?{_TEXT}"),
    Place("enable secret |password 0 |password 7 ", r"(?:\d )?([!-~]{4,80})\r?(?:\n|$)"),  # a router's settings
    Place("> auth ", rf"(?:\w{{1,40}} )?{_WORD}"),  # at the prompt of redis-cli
    # An account and its password in a sentence, as in "use admin / ...".
    Place("@", rf"[a-z0-9.-]{{3,60}}\.[a-z]{{2,8}}{_AFTER_A_SLASH}"),
    Place(" admin| root", _AFTER_A_SLASH),
    Place("账号|用户名|login|account", rf"[ :：是]{{1,3}}[\w.-]{{2,30}}{_AFTER_A_SLASH}"),
    # SQL, and calls that take a password after the user, or a key.
    Place("identified ", rf"(?i:(?:with \w{{1,40}} )?by )(?:{_TEXT}|(\w{{1,60}}) ?;)"),
    Place("with password |login password |encrypted password ", _TEXT),
    Place(
        "basicauth(|digestauth(|basic_auth(|auth=(|auth = (|.login(|credential(|credentials(|passwordauthentication(",
        _ARGUMENT + _TEXT,
    ),
    Place("getconnection(|mysql_connect(|mysqli_connect(|mysqli(|pdo(|plainauth(", _ARGUMENT * 2 + _TEXT),
    Place(
        "api|auth|cred|client|key|secret|token|login|sign|crypt|cipher|hmac|aes|openai",
        rf"""\w{{0,30}}+(?:\.[nN]ew|\.init)?\((?:{_ARGUMENT}){{0,3}}?b?["']([\w+/=.-]{{16,200}})["']""",
        is_random=True,
    ),
)

# A header or an option whose pairs are cookies.
COOKIES = Place(
    "cookie| -b", r"""(?:s?[\\"']{0,2}(?: ?[:=]|(?<=["']),) ?| )[\\"']{0,2}([\w.-]{1,80}=[^\n"'\\]{1,8000}+)"""
)
COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")
