"""These are the spellings of single units, each with its meaning in Pint's names.

A meaning is a product of a number, Pint's units, and kinds in square brackets. A kind keeps apart
what Pint would convert, as volt-amperes and watts, or does not know, as a box.
"""

PREFIXES = {
    **{"p": ("pico", -12), "n": ("nano", -9), "µ": ("micro", -6), "u": ("mikro", -6)},
    **{"m": ("milli", -3), "c": ("centi", -2), "d": ("deci", -1), "da": ("deca", 1)},
    **{"h": ("hecto", 2), "k": ("kilo", 3), "M": ("mega", 6), "G": ("giga", 9), "T": ("tera", 12)},
}

# Meaning | usual prefixes | symbols, whose case counts | words, also with an `s` or a prefix's name
UNITS = """
meter | n µ u m c d k | m | metre meter
meter | | lfm rm | mtr lfdm laufmeter mètre metro
1e-2 meter | | | zentimeter centimètre
1e-3 meter | | | millimètre
1e-6 meter | | | micron
angstrom | | Å | angstrom
inch | | in " | inch inche zoll pouce
thou | | mil | thou
foot | | ft ' | foot feet
yard | | yd | yard yd
mile | | mi | mile
nautical_mile | | nmi | nauticalmile
meter^2 | | qm sqm |
1e-4 meter^2 | | qcm |
1e-6 meter^2 | | qmm sqmm |
foot^2 | | sqft |
inch^2 | | sqin |
hectare | | ha | hectare hektar
4840 yard^2 | | | acre
circular_mil | k | cmil |
liter | µ u m c d h k | l L | litre liter litro
liter | | lt | ltr
100 liter | | | hektoliter
meter^3 | | cbm |
1e-6 meter^3 | | cc ccm |
foot^3 | | cuft cft |
gallon | | US_gal | usgallon galus
imperial_gallon | | UK_gal | ukgallon galuk impgal imperialgallon
quart | | US_qt | usquart
imperial_quart | | UK_qt | ukquart
pint | | US_pt | uspint
imperial_pint | | UK_pt | ukpint
fluid_ounce | | US_fl_oz | flozus
imperial_fluid_ounce | | UK_fl_oz | flozuk impfloz
oil_barrel | | US_bbl |
gram | n µ u m k | g | gram gramme gramm gramo
gram | | gm | gm
1e-6 gram | | mcg |
1000 gram | | | kilo kg
metric_ton | | t | tonne tonnen metricton
100000 gram | | dt | decitonne
1000 metric_ton | | | kilotonne
short_ton | | US_ton | shortton
long_ton | | UK_ton | longton
pound | | lb | pound lb
ounce | | oz | ounce oz
troy_ounce | | ozt | troyounce
grain | | | grain
stone | | | stone
carat | | | carat karat
second | p n µ u m | s sec | second sekunde sekunden
minute | | min | minute minuten min
hour | | h hr | hour hr stunde stunden std
day | | d | day tag tage
week | | wk | week woche wochen
month | | | month monat monate
year | | yr | year yr jahr jahre
degree_Celsius | | °C degC | celsius degreecelsius degreescelsius gradcelsius
degree_Fahrenheit | | °F degF | fahrenheit degreefahrenheit degreesfahrenheit
degree_Rankine | | °R | rankine
kelvin | | K °K | kelvin
degree | | ° deg | degree grad
arcminute | | arcmin |
arcsecond | | arcsec |
radian | µ m | rad | radian
steradian | | sr | steradian
hertz | k M G T | Hz | hertz
minute^-1 | | rpm U/min r/min | upm
mile hour^-1 | | mph |
1000 meter hour^-1 | | kph kmh |
knot | | kn | knot
foot^3 minute^-1 | | cfm |
liter minute^-1 | | lpm |
gram meter^-2 | | gsm |
newton | m c da k M | N | newton
newton meter | m c k | Nm | newtonmetre newtonmeter
1e-2 newton meter | | Ncm |
force_kilogram | | kgf kp |
force_pound | | lbf |
force_pound foot | | ft-lb lb-ft |
force_pound inch | | in-lb lb-in |
pascal | m h k M G | Pa | pascal
bar | µ m k | bar | bar
psi | | psi |
atmosphere | | atm |
torr | | Torr |
millimeter_Hg | | mmHg |
inch_Hg | | inHg |
9806.65 pascal | m c | mH2O mWS |
joule | m k M G T | J | joule
watt_hour | m k M G T | Wh | watthour
international_calorie | k | cal | calorie
international_british_thermal_unit | | Btu |
electron_volt | k M G | eV |
watt | p n µ u m k M G | W | watt
watt [peak] | k M | Wp |
horsepower | | hp | horsepower
metric_horsepower | | PS |
volt_ampere [apparent] | m k M | VA |
volt_ampere [reactive] | k M | var |
volt_ampere hour [reactive] | k M | varh |
volt | µ u m k M | V | volt
ampere | p n µ u m k | A | ampere amp ampère
ampere_hour | m k | Ah | amperehour
coulomb | p n µ m k | C | coulomb
ohm | µ m k M G T | Ω Ohm ohm | ohm
siemens | p n µ u m k M | S | siemens
farad | p n µ u m | F | farad
henry | n µ u m | H | henry
tesla | n µ m | T | tesla
weber | m | Wb | weber
lumen | k | lm | lumen
lux | k | lx | lux
candela | m k | cd | candela
mole | n µ m k | mol | mole
poise | c | P | poise
stokes | c | St | stokes
becquerel [activity] | k M G | Bq | becquerel
gray [absorbed] | µ m | Gy | gray
sievert [equivalent] | µ m | Sv | sievert
1e-3 gram meter^-1 | d | tex |
percent | | % pct | percent prozent
1e-3 | | ‰ | permille promille
1e-6 | | ppm |
1e-9 | | ppb |
bit | k M G T | bit Bit | bit
bit second^-1 | k M G | bps |
byte | k M G T | B Byte | byte
1024 byte | | KiB |
1048576 byte | | MiB |
1073741824 byte | | GiB |
1099511627776 byte | | TiB |
[baud] | k M | Bd | baud
[pixel] | M | px | pixel
1e6 [pixel] | | MP |
[dot] inch^-1 | | dpi |
[frame] second^-1 | | fps |
[dB] | | dB | decibel
[dB(A)] | | dB(A) dBA |
[dB(C)] | | dB(C) dBC |
[dBm] | | dBm |
[dBW] | | dBW |
[dBi] | | dBi |
[dBµV] | | dBµV dBuV |
[°dH] | | °dH |
[Beaufort] | | Bft | beaufort
[AWG] | | AWG |
[piece] | | pcs pc ea | piece each unit item stück stueck stk stck pièce pz pza stuk
2 [piece] | | pair pr | pair paar paire
12 [piece] | | dozen doz dz | dozen dutzend dtz
144 [piece] | | gross |
100 [piece] | | | hundred
1000 [piece] | | | thousand tsd
[box] | | box bx | boxe schachtel
[pack] | | pack pk pkg | pack package packet packung pck pak
[carton] | | carton ctn | carton karton kar
[case] | | case | case
[pallet] | | pallet plt | pallet palette pal
[bag] | | bag | bag beutel sack
[roll] | | roll | roll rolle rollen rol
[reel] | | reel | reel
[set] | | set | set satz
[kit] | | kit | kit
[bottle] | | bottle btl | bottle flasche flaschen
[can] | | can | can dose dosen
[drum] | | drum | drum fass
[tube] | | tube | tube
[bundle] | | bundle | bundle bund
[sheet] | | sheet | sheet blatt
"""

PACKAGES = frozenset(
    {"[box]", "[pack]", "[carton]", "[case]", "[pallet]", "[bag]", "[roll]", "[reel]", "[set]"}
    | {"[kit]", "[bottle]", "[can]", "[drum]", "[tube]", "[bundle]"}
)

# A spelling may also mean these. The dimension that is wanted decides, or else nothing does.
OTHER_MEANINGS = {
    **dict.fromkeys(["gal", "gals", "gallon", "gallons"], ("US gal", "UK gal")),
    **dict.fromkeys(["qt", "quart", "quarts"], ("US qt", "UK qt")),
    **dict.fromkeys(["pt", "pint", "pints"], ("US pt", "UK pt")),
    **dict.fromkeys(["floz", "oz", "ounce", "ounces"], ("US fl oz", "UK fl oz")),
    **dict.fromkeys(["fluidounce", "fluidounces"], ("US fl oz", "UK fl oz")),
    **dict.fromkeys(["ton", "tons"], ("t", "US ton", "UK ton")),
    **dict.fromkeys(["st", "St", "ST"], ("pcs",)),
    "ozs": ("US fl oz", "UK fl oz"),
    "gpm": ("US gal/min", "UK gal/min"),
    "gr": ("g", "grain"),
    "ct": ("carat", "pcs", "carton"),
    "MT": ("t", "m"),
    "TO": ("t",),
    "a": ("yr",),
    "c/h": ("1/h",),
    "c/min": ("1/min",),
    "C": ("°C",),
    "F": ("°F",),
    "'": ("arcmin",),
    '"': ("arcsec",),
    "Mm": ("mm", "megametre"),
    "Mg": ("mg", "t"),
    "Ml": ("ml", "megalitre"),
    "MA": ("mA", "megaampere"),
    "mHz": ("millihertz", "MHz"),
    "KB": ("kB", "KiB"),
    **{f"{prefix}b": (f"{prefix}bit", f"{prefix}B") for prefix in "kMGT"},
    "Kb": ("kbit", "kB"),
    "W/mK": ("W/(m·K)",),
    "J/kgK": ("J/(kg·K)",),
    "kJ/kgK": ("kJ/(kg·K)",),
    "mPas": ("mPa·s",),
    "m rad": ("mrad",),
}
