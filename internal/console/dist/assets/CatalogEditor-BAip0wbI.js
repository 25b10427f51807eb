import{At as e,C,Ct as b,F,Ir as v,Mr as a,O,Ot as s,S,_,cn as u,gt as d,kt as f,st as p,tr as m,ut as h,vn as g,wt as l,y}from"./index-aouIWIWC.js";import{t}from"./Bench-DSZSylRK.js";import{n,r,t as c}from"./useDocumentDraft-Cg5dmsDi.js";import{i,n as w,r as T,t as E}from"./usePreview-CpgzFsIH.js";import{t as D}from"./values-kF6eGAHT.js";import{t as o}from"./Review-DUmyImbt.js";import{n as k,t as A}from"./ReadOnly-qyKU4UaL.js";import{t as j}from"./SaveBar-DMz9Kdvg.js";var M=v(a(),1),N=m(),P=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function x(){let{name:b}=e({from:`/edit/catalog`}),[v,a,O]=[h(`catalog`,b,P),F(`publish`),k(`catalog`,b)];return N.jsx(y,{title:b?`Fields of ${b}`:`New catalog`,under:b?N.jsx(s,{to:`/catalogs/$name`,params:{name:b},children:b}):N.jsx(s,{to:`/catalogs`,children:`Catalogs`}),children:O?N.jsx(A,{lock:O}):a?N.jsx(C,{query:v,children:e=>N.jsx(I,{stored:b,initial:e},b)}):N.jsx(S,{children:`Writing a catalog takes the role author.`})})}function I({stored:e,initial:C}){let{draft:F,text:v,base:a,lost:s,set:S,setText:m}=c(`catalog ${e??``}`,C),[h,y]=M.useState({}),[k,A]=M.useState(),[P,x]=[p().data,f()],I=w(e=>({text:v,values:D(h,e)}),async({text:e,values:C},F)=>l(d.POST(`/v1/previews/record`,{signal:F,body:{draft:await b(e),record:{name:``,values:C}}}))),L=new r(v).textAt([`metadata`,`name`]),R=L!==e&&P?.some(({metadata:e})=>e.name===L),z={what:`the catalog`,base:a,mine:v,theirs:C};return N.jsxs(N.Fragment,{children:[N.jsx(n,{...z,onMerge:S}),R&&N.jsxs(O,{tone:`warn`,children:[`There is a catalog `,L,` already. Give this one another name.`]}),N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:v,onChange:m,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!e},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!e}],preview:I.answer}),N.jsx(_,{title:`Preview of the record form`,children:N.jsx(T,{preview:I,children:e=>e.length>0?N.jsx(i,{entries:e,values:h,errors:E(I.answer),onChange:({key:e},C)=>y({...h,[e]:C})}):N.jsx(g,{c:`dimmed`,children:`There are no fields to show.`})})})]}),N.jsx(j,{draft:F,lost:s,children:N.jsx(u,{variant:`filled`,disabled:R,onClick:()=>void b(v).then(A),children:`Review the plan`})}),k&&N.jsx(o,{title:`Save ${L}`,verb:`Save`,change:{files:[k]},onClose:()=>A(void 0),onStarted:F.discard,onReleased:()=>void x({to:`/catalogs/$name`,params:{name:L}}),children:N.jsx(n,{...z})})]})}export{x as CatalogEditor};