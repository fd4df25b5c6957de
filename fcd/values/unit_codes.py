"""These codes of UN/ECE's Recommendations 20 and 21 are known, each with a spelling of its unit."""

_CODES = """
MTR m, MMT mm, CMT cm, DMT dm, KMT km, 4H µm, C45 nm, C52 picometre, A45 decametre, HMT hectometre
MAM megametre, A11 Å, INH in, FOT ft, YRD yd, SMI mi, NMI nmi, 77 mil, LM m, LF ft, LY yd
MTK m², MMK mm², CMK cm², DMK dm², KMK km², H30 µm², INK in², FTK ft², YDK yd², MIK mi², HAR ha
H18 ha, ACR acre, M47 cmil, B83 m⁴, D69 in⁴
LTR l, MLT ml, CLT cl, DLT dl, HLT hl, 4G µl, K6 kl, A44 decalitre, MAL megalitre, MTQ m³, MMQ mm³
CMQ cm³, DMQ dm³, H20 km³, INQ in³, FTQ ft³, YDQ yd³, GLL US gal, GLI UK gal, QTL US qt, QT US qt
QTI UK qt, PTL US pt, PT US pt, PTI UK pt, OZA US fl oz, OZI UK fl oz, BLL US bbl
KGM kg, GRM g, MGM mg, MC µg, CGM centigram, DG decigram, DJ decagram, HGM hectogram, TNE t, 2U t
DTN decitonne, KTN kilotonne, LBR lb, ONZ oz, APZ ozt, GRN grain, STI stone, STN US ton, LTN UK ton
CTM carat
SEC s, C26 ms, B98 µs, C47 ns, H70 ps, B52 kilosecond, MIN min, HUR h, DAY d, WEE wk, MON month
ANN yr, CEL °C, FAH °F, KEL K, A48 °R
DD °, D61 arcmin, D62 arcsec, C81 rad, C25 mrad, B97 µrad, D27 sr, 2A rad/s, 2B rad/s², E96 °/s
HTZ Hz, KHZ kHz, MHZ MHz, A86 GHz, D29 THz, MTZ millihertz, RPM rpm, M46 rpm, RPS 1/s, C97 1/s
C94 1/min, H10 1/h, E91 1/d, H09 1/yr, C92 1/m, E90 1/cm, Q24 1/in, C93 1/m², C86 1/m³, C91 1/K
MTS m/s, KMH km/h, 2M cm/s, C16 mm/s, 2X m/min, H81 mm/min, M60 m/h, H67 mm/h, H49 cm/h, M62 km/s
FS ft/s, FR ft/min, K14 ft/h, IU in/s, M63 in/min, HM mph, KNT kn, MSK m/s², M39 cm/s², M41 mm/s²
A73 ft/s², IV in/s²
MQS m³/s, G53 m³/min, MQH m³/h, G52 m³/d, G51 l/s, L2 l/min, E32 l/h, LD l/d, 40 ml/s, 41 ml/min
G55 ml/h, 2J cm³/s, G49 cm³/min, G48 cm³/h, J93 dm³/s, J92 dm³/min, E92 dm³/h, E17 ft³/s, 2L cfm
2K ft³/h, G2 US gal/min, G3 UK gal/min, KGS kg/s, F31 kg/min, E93 kg/h, F30 kg/d, F29 g/s, F28 g/min
F27 g/h, 4M mg/h, E18 t/h, M89 t/yr, 4U lb/h, K78 lb/min, K81 lb/s
KMQ kg/m³, 23 g/cm³, B34 kg/dm³, B35 kg/l, GL g/l, GJ g/ml, F23 g/dm³, A93 g/m³, M1 mg/l, H29 µg/l
GP mg/m³, GQ µg/m³, D41 t/m³, 87 lb/ft³, LA lb/in³, GE lb/US gal, A39 m³/kg, H83 l/kg
28 kg/m², GM g/m², 25 g/cm², GO mg/m², D5 kg/cm², FP lb/ft², ON oz/yd², 37 oz/ft², D21 m²/kg
KL kg/m, GF g/m, C12 mg/m, M31 kg/km, KW kg/mm, H76 g/mm, P2 lb/ft, PO lb/in, D34 tex, A47 dtex
E31 m²/l, B32 kg·m², F18 kg·cm², M94 kg·m
NEW N, B47 kN, B73 MN, C20 mN, B92 micronewton, B37 kgf, B51 kgf, C78 lbf, NU Nm, B48 kNm, D83 mNm
B74 MN·m, F88 Ncm, B38 kgf·m, M92 lbf·ft, F21 lbf·in, 4P N/m, F47 N/mm, M23 N/cm, N31 kN/m, C22 mN/m
F48 lbf/in, F17 lbf/ft, C57 N·s
PAL Pa, KPA kPa, MPA MPa, A89 GPa, A97 hPa, 74 mPa, BAR bar, MBR mbar, B85 µbar, KBA kbar, ATM atm
PS psi, UA Torr, HN mmHg, F79 inHg, HP mmH2O, H78 cmH2O, N23 mH2O, C55 N/m², C56 N/mm², E01 N/cm²
KNM kN/m², E42 kgf/cm², E41 kgf/mm², B40 kgf/m², K85 lbf/ft², H42 Pa/m
C65 Pa·s, C24 mPa·s, 89 P, C7 cP, 91 stokes, 4C cSt, S4 m²/s, C17 mm²/s
JOU J, KJO kJ, 3B MJ, GV GJ, D30 TJ, C15 mJ, J55 W·s, WHR Wh, KWH kWh, MWH MWh, GWH GWh, D32 TWh
D70 cal, E14 kcal, BTU Btu, A53 eV, B29 keV, B71 MeV, A85 GeV, J2 J/kg, B42 kJ/kg, JK MJ/kg, D95 J/g
B8 J/m³, JM MJ/m³, E46 kWh/m³, B13 J/m², E43 J/cm², JE J/K, B41 kJ/K, B11 J/(kg·K), B43 kJ/(kg·K)
WTT W, KWT kW, MAW MW, A90 GW, C31 mW, D80 µW, C49 nW, C75 pW, BHP hp, HJ PS, N12 PS, P14 J/s
2I Btu/h, H74 W/m, D54 W/m², N48 W/cm², C32 mW/m², H47 W/m³, WA W/kg, D52 W/K, B21 K/W, D53 W/(m·K)
D55 W/(m²·K), D19 m²·K/W, D46 VA, KVA kVA, MVA MVA, M35 mVA, D44 var, KVR kvar, MAR Mvar, K3 kvarh
MAH Mvarh
VLT V, KVT kV, B78 MV, 2Z mV, D82 µV, D50 V/m, B55 kV/m, D47 V/cm, D51 V/mm, D48 V/K, H46 V/s
H24 V/µs, AMP A, B22 kA, H38 megaampere, 4K mA, B84 µA, C39 nA, C70 pA, AE A/m, A41 A/m², A7 A/mm²
H32 A²·s, AMH Ah, E09 mAh, TAH kAh, A8 A·s, COU coulomb, D86 mC, B86 µC, C40 nC, C71 pC, B26 kC
OHM Ω, B49 kΩ, B75 MΩ, A87 GΩ, H44 TΩ, E45 mΩ, B94 µΩ, C61 Ω·m, C60 Ω·cm, H26 Ω/m, F56 Ω/km
F54 mΩ/m, H88 MΩ·km, SIE S, B53 kS, C27 mS, B99 µS, D10 S/m, H43 S/cm, H61 mS/cm, G42 µS/cm
FAR farad, C10 mF, 4O µF, C41 nF, 4T pF, A69 farad/m, C72 pF/m, C42 nF/m, H28 µF/km, 81 H, C14 mH
B90 µH, C43 nH, C73 picohenry, D33 T, C29 mT, D81 µT, C48 nT, WEB Wb, C33 mWb
LUM lm, LUX lx, KLX klx, CDL cd, P34 mcd, P33 kcd, A24 cd/m², B61 lm/W, B60 lm/m²
C34 mol, C18 mmol, FH µmol, B45 kmol, C38 mol/l, M33 mmol/l, C36 mol/m³, C19 mol/kg, A94 g/mol
BQL Bq, 2Q kBq, 4N MBq, GBQ GBq, A95 Gy, C13 mGy, D13 Sv, C28 mSv
P1 %, NX ‰, 59 ppm, 61 ppb, NA mg/kg, J33 µg/kg, H64 mg/g, H25 %/K
A99 bit, C37 kbit, D36 Mbit, B68 Gbit, E83 Tbit, AD B, Q12 B, 2P kB, 4L MB, E34 GB, E35 TB, E64 KiB
E63 MiB, E62 GiB, E61 TiB, B10 bit/s, C74 kbit/s, E20 Mbit/s, B80 Gbit/s, P93 B/s, P94 kB/s
P95 MB/s, E68 GB/s, J38 Bd, K50 kBd, J54 MBd, E37 px, E38 MP, E39 dpi
2N dB, H52 dB/m, H51 dB/km, DBM dBm, DBW dBW, M19 Bft, AWG AWG
H87 pcs, C62 pcs, PCE pcs, EA pcs, NAR pcs, NMB pcs, PR pair, NPR pair, DZN dozen, DPC dozen
GRO gross, CEN hundred, MIL thousand, SET set, KT kit, NMP pack
BX box, XBX box, PK pack, XPK pack, PA pack, XPA pack, CT carton, XCT carton, CS case, XCS case
PF pallet, PX pallet, XPX pallet, BG bag, XBG bag, RO roll, XRO roll, RL reel, XRL reel, BO bottle
XBO bottle, CA can, XCA can, DR drum, XDR drum, TU tube, XTU tube, BE bundle, XBE bundle, XST sheet
"""

CODES = dict(
    each.split(" ", 1) for line in _CODES.strip().splitlines() for each in line.split(", ")
)
"""Where two codes have one unit, the first is the one that FCD writes."""
